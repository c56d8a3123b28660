"""What a column's name says about it. A rank of 0 means that the name does not fit; a higher one fits better."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, lru_cache

from ..model.errors import InputError, did_you_mean, listed

GENERIC_ID, MOVERS_ID, SURE_ID = 3, 7, 7.5
OBSERVED_TIME, PLAIN_TIME = 6, 7
PLAIN_PLACE = 4


@lru_cache(maxsize=2**14)
def words(name: str) -> tuple[str, ...]:
    """The lower-case words of a name, however it joins them.

    >>> words("# BaseDateTime"), words("location-long"), words("TRACKId")
    (('base', 'date', 'time'), ('location', 'long'), ('track', 'id'))
    """
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", plain)
    return tuple(re.findall(r"[^\W_]+", spaced.casefold()))


def squeezed(name: str) -> str:
    return "".join(words(name))


def _ranking(ranks: Mapping[str, float]) -> Callable[[str], float]:
    """A function that gives the rank of the first pattern that fits a name in any of four spellings.

    Those of `gps.VehicleId` are `gps.vehicleid`, `gps vehicle id`, `gpsvehicleid`, and `/vehicleid` for its last step.
    """

    rules = cache(lambda: [(re.compile(rule).fullmatch, rank) for rule, rank in ranks.items()])

    @lru_cache(maxsize=2**14)
    def rank(name: str) -> float:
        spellings = (
            name.lower(),
            " ".join(words(name)),
            squeezed(name),
            "/" + squeezed(name.rpartition(".")[2]),
        )
        return next((rank for fits, rank in rules() if any(map(fits, spellings))), 0)

    return rank


def _test(pattern: str) -> Callable[[str], float]:
    return _ranking({pattern: 1})


def _with_word(choices: str) -> str:
    return f"(.* )?({choices})( .*)?"


_ID = "(id|ident|identifier|uid|uuid|guid|key|no|nr|num|number|code|ref)"
_TRACK = "(track|traj|trajectory)"
_DEVICE = "(device|tracker|unit|entity)"
_MOVER = (
    "(vehicle|veh|vessel|ship|boat|aircraft|plane|truck|bus|car|cab|taxi|train|tram|van|bike|scooter|drone|"
    f"trailer|asset|animal|individual|bird|target|mover|platform|buoy|storm|{_DEVICE})"
)
_OTHER_MOVER = "(fahrzeug|vehiculo|vehicule|veiculo|veicolo|voertuig|lorry|tractor|collar)"
_SERIAL = "(mmsi|ssvid|icao24|individuallocalidentifier)"
_MARK = "(tag|plate|reg|registration|serial|flight|user|sensor|fleet)"  # Of a mover, as in plateno.
_ALIAS = (
    "(vin|imei|icao|hex|hexident|callsign|imo|registration|plate|licenseplate|tailnumber|taglocalidentifier|"
    "flightid|flightnumber|flight|tag|tagid|userid|sensorid|serial|serialnumber)"
)
_NO_TRACK = (
    "(event|message|msg|record|row|object|global|feature|point|fix|ping|position|location|log|seq|sequence|"
    "route|line|stop|direction|zone|fence|type|status|class|category|source|segment|seg|shape|block|orig)"
)
_MEASURE = (
    "(speed|sog|velocity|heading|course|cog|bearing|altitude|alt|ele|elevation|height|depth|z|accuracy|acc|hdop|"
    "satellites|sats|battery|batt|temp|temperature|fuel|odometer|distance|count|total|value|reading|level|n|index|"
    "state|mode|kind|valid|flag|ignition|alarm|note|notes|comment|description|text|address|street|city|country|"
    "destination|origin|provider|protocol|units|color|colour|year|month|day|hour|minute|min|second|ns|ew)"
)
# The usual names of a track id.
plain_rank = _ranking({
    "_id": 0.1,  # The key of a stored document.
    f"(.* )?{_TRACK} {_ID}|{_TRACK}id(entifier)?": 9,
    f"/{_SERIAL}|vehiclevehicleid": 8,  # GTFS-Realtime's own `id` only numbers the entity within one message.
    "vehiclevehiclelabel": 7.8,
    "vehiclevehiclelicenseplate": 7.7,
    "vehicletriptripid": 7.6,
    "tripupdatevehiclelabel": 4,
    "tripupdatetriptripid": 3.5,
    f"(.* )?{_DEVICE} {_ID}|{_DEVICE}id(entifier)?": 6,
    f".*{_SERIAL}|(.* )?{_MOVER} {_ID}|{_MOVER}id(entifier)?": MOVERS_ID,
    f"(?!unit$){_MOVER}": 5,
    "vin|imei|icao|hex|hexident": 4,
    "id|identifier|uid|uuid|guid|ident": GENERIC_ID,
    f"{_TRACK}|/{_ALIAS}|({_MOVER}|{_TRACK})name": 2,
    f"name|(.* )?(?!{_NO_TRACK} )\\w+ id": 1,
})  # fmt: skip
_SUBJECT = f"({_MOVER}|{_OTHER_MOVER}|{_TRACK}|{_SERIAL})"
# Names such as vehicleno and idtag, which are the track id where no usual one will do.
loose_rank = _ranking({
    f"/({_SUBJECT}{_ID}|{_ID}{_SUBJECT})|.*vehicle[.]label": GENERIC_ID,
    f"/(({_MARK}|{_ALIAS}){_ID}|{_ID}({_MARK}|{_ALIAS})|{_MOVER}{_MARK})": 1,
    f"/({_OTHER_MOVER}|tid|vid|sender)": 0.5,
})  # fmt: skip
# The id of something that has many movers.
names_a_group = _test(
    _with_word("fleet|company|operator|agency|account|org|organi[sz]ation|tenant|group|depot")
)
_names_a_measure = _test(_with_word(f"{_NO_TRACK}|{_MEASURE}"))


def track_rank(name: str) -> float:
    """How much a name is like a track id's."""
    return plain_rank(name) or loose_rank(name)


def describes(name: str) -> bool:
    """Whether a name is that of a measure, a state or a remark, and so of no track id."""
    return bool(_names_a_measure(name) or axis(name) or shape_rank(name)) or time_rank(name) > 3


def is_identifier(name: str) -> bool:
    """Whether values under this name are labels, even where they look like numbers. A `track` may be a heading."""
    is_named = track_rank(name) or re.fullmatch(_ID, "".join(words(name)[-1:]))
    return bool(is_named) and not re.fullmatch(_TRACK, squeezed(name))


_TIME = "(time|timestamp|datetime|ts|dt|dtg|epoch|unixtime|tijd|zeit|zeitstempel|uhrzeit|hora|heure)"
_DATE = "(date|day|datum|fecha)"
_TIME_ALONE = (
    "t|times|when|timestart|(base)?datetime(stamp|group)?|coordtimes|timestamps|utc|fechahora|horodatage"
)
_UNIT = "(utc|gmt|z|iso|s|ms|sec|seconds|millis|milliseconds|unix|epoch)"
_OBSERVED = "(event|gps|fix|position|pos|location|report|reported|recorded|observed|observation|obs|start)"
_PLANNED = "end|stop|eta|arrival|departure|scheduled|expires|expiry|birth|zone"
_BOOKKEEPING = "created|updated|modified|edit(ed)?|inserted|(ingest|upload|export)(ed)?|import|server"
_is_timely = _test(_with_word(f"{_TIME}|{_DATE}") + f"|.*(time|date|timestamp){_UNIT}*")
_is_bookkeeping = _test(_with_word(f"{_PLANNED}|{_BOOKKEEPING}"))
_is_trips_start = _test(r"(?=.*\bstart\b)" + _with_word("trip|journey|voyage"))
# A time that is expected or that bounds something, and so is not when a report was made.
is_planned = _test(_with_word(_PLANNED))
_WRITTEN = "now|generated|updated?|created|modified|published|logged|fetched|retrieved|asof|date"
_says_when_written = _test("(?!.*(next|expir|until))" + _with_word(_WRITTEN))
# From 1 for a column of years to 6 for one of seconds.
calendar_part = _ranking(
    {"year|yr": 1, "month|mo": 2, "day": 3, "hour|hr": 4, "minute|min": 5, "second|sec": 6}
)
names_the_arrival = _test("received(time|at|timestamp)?|timereceived|receivetime")
says_when_it_arrived = _test("/(server|receiv|timeserver|dtserver).*")
names_a_zone = _test("/((tz|timezone)(id|name|offset)?|(utc|gmt)offset)")


def says_when_written(name: str) -> bool:
    """Whether a field of a document or a log line can be the time at which it was written."""
    return bool(_says_when_written(name.rpartition(".")[2]))


@lru_cache(maxsize=2**14)
def time_rank(name: str) -> float:
    """1 is any name at all: such a column can still be known by its values."""
    bare = re.sub(r"\(.*\)|\[.*\]", "", name)
    parts, timely = words(bare), _is_timely(bare)
    whole = "".join([word for word in parts if not re.fullmatch(_UNIT, word)] or parts[:1])
    if re.fullmatch(f"{_TIME}|{_TIME_ALONE}", whole):
        return PLAIN_TIME
    if _is_bookkeeping(bare):
        return 2 if timely or parts[-1] == "at" else 1
    if timely and "." in name and _is_trips_start(bare):
        return 0  # As a part of a record, a trip's start is no report's time.
    if re.match(_OBSERVED, whole) and (timely or parts[-1] in ("at", "on")):
        return OBSERVED_TIME
    if re.fullmatch(f"{_DATE}|.*(timestamp|datetime)", whole):
        return 5
    if whole in ("tst", "tmstmp"):
        return 4.5
    return 4 if timely else 3 if {"at", "seen", "utc"} & set(parts) else 1


_SECONDS_IN = {"ms|millis|milliseconds": 0.001, "minutes|mins": 60, "hours": 3600, "seconds|secs?": 1}
_offset_unit = _ranking({_with_word(unit): seconds for unit, seconds in _SECONDS_IN.items()})
_is_offset = _test(
    "(?!.*(utc|tz|zone|gmt))"
    f"({_with_word('offset|elapsed|after')}|(({'|'.join(_SECONDS_IN)}|dt|t|time|delta)( |$))+)"
)


def offset_unit(name: str) -> float:
    """For the name of a count of time since a start, the seconds in its unit. For any other, 0."""
    return _is_offset(name) and (_offset_unit(name) or 1)


_AXES = {
    "lon|long|lng|longitude?|langengrad|lengtegraad|longitudine|经度|経度|долгота": ("x", "degrees"),
    "lat|latitude?|breitengrad|breedtegraad|latitudine|纬度|緯度|широта": ("y", "degrees"),
    "easting": ("x", "metres"),
    "northing": ("y", "metres"),
    "x": ("x", "any"),
    "y": ("y", "any"),
}
# The units that a header may name.
PER_DEGREE = {"e5": 1e5, "e6": 1e6, "e7": 1e7, "semicircles": 2**31 / 180}
PER_DEGREE |= dict.fromkeys(("rad", "radians"), math.pi / 180)
_FILLER = "|".join(
    ["deg(rees?)?|dd|decimal|wgs84|wgs|84|[nesw]|ns|ew|north|south|east|west", *_AXES, *PER_DEGREE]
)
_PLACE_WORD = "(point|pos|position|coords?|coordinates?|utm|location|loc|geometry|shape|gps)"
_PLACE = "(location|position|point|coordinates?|coords|pos|loc|geo|gps|geopoint|geolocation)"
_NO_AXIS = "error|err|accuracy|acc|sd|std|sigma|delta|diff|speed|velocity|accel|acceleration|dir|ref|unit"
_LATITUDE_FIRST, _LONGITUDE_FIRST = ".*lat(itude)?(lon|lng).*", ".*(lon|lng)g?(itude)?lat.*"
# Which coordinate comes first, where a name such as `latlon` says so.
names_latitude_first, names_an_order = _test(_LATITUDE_FIRST), _test(f"{_LATITUDE_FIRST}|{_LONGITUDE_FIRST}")
# 2 for a name that means geometry, 1 for one that may also be an address or the like.
shape_rank = _ranking({
    "/(geometry|geom|thegeom|shape|wkt|wkb|geometrywkt|wktgeom|geomwkt|shapewkt|geog|geojson|xy|xyz)": 2,
    f"/{_PLACE}|{_LATITUDE_FIRST}|{_LONGITUDE_FIRST}": 1,
})  # fmt: skip
# A coordinate's hemisphere, such as `lat_dir` or `N/S`.
names_a_side = _test(_with_word("|".join(["ns|ew|we|hemisphere|hemi|hem", *_AXES])))
_is_own_place = _test(f"(({_PLACE}|{_PLACE_WORD}|{_OBSERVED}|{_MOVER}|current|last|data|payload)( |$))+")


@lru_cache(maxsize=2**14)
def axis(name: str) -> tuple[str, str, tuple[str, ...]] | None:
    """For a coordinate's name: "x" or "y", its unit, and the other words, which its partner shares.

    >>> axis("Start Latitude (deg)")
    ('y', 'degrees', ('start',))
    """
    parts = words(re.sub(r"(?i)\(.*\)|\[.*\]|[ _](n[/_]s|e[/_]w)$", "", name))
    if joined := re.fullmatch(r"(gps|pos|decimal|point)(\S+)|([xy])(coord|pos)", " ".join(parts)):  # GPSLAT
        parts = tuple(filter(None, joined.groups()))
    found = [fit for word in parts for rule, fit in _AXES.items() if re.fullmatch(rule, word)]
    found = [fit for fit in found if fit[1] != "any"] or found
    rest = tuple(word for word in parts if not re.fullmatch(_FILLER, word))
    if len(found) != 1 or any(re.fullmatch(_NO_AXIS, word) for word in rest):
        return None
    is_other = found[0][1] == "any" and not all(re.fullmatch(_PLACE_WORD, word) for word in rest)
    return None if is_other else (*found[0], rest)


def pair_rank(unit: str, rest: tuple[str, ...]) -> int:
    """How well a pair of coordinates that `axis` found fits as the event's location."""
    if unit != "degrees":
        return 1 if rest else 2
    return 5 if not rest else PLAIN_PLACE if any(re.fullmatch(_PLACE_WORD, word) for word in rest) else 3


def place_rank(name: str) -> float:
    """How well a column of geometry fits as the event's location, on the scale of `pair_rank`."""
    if not shape_rank(name) and not re.fullmatch(_PLACE, "".join(words(name)[-1:])):
        return 0
    return 15 if shape_rank(name) == 2 else 3.5 if _is_own_place(name) or names_an_order(name) else 1


def is_headerless(names: Iterable[str]) -> bool:
    return all(name.startswith("field_") for name in names)


def has_position(names: Iterable[str]) -> bool:
    return any(axis(name) or shape_rank(name) == 2 for name in names)


def has_time(names: Iterable[str]) -> bool:
    return any(time_rank(name) >= 4 for name in names)


def has_id(names: Iterable[str], least: float = GENERIC_ID) -> bool:
    return any(track_rank(name) >= least for name in names)


def is_usual(name: str) -> bool:
    """Whether a cell reads like the heading of a feed's column."""
    return track_rank(name) >= GENERIC_ID or time_rank(name) >= 5 or shape_rank(name) > 1 or bool(axis(name))


def named_column(given: object, columns: Collection[str], option: str) -> str:
    """The column that an option names, in any letter case. A number is a place in a file with no header."""
    if isinstance(given, int) and not isinstance(given, bool):
        given = str(given) if str(given) in columns else f"field_{given}"
    if not isinstance(given, str):
        raise InputError(f"{option} must be a column's name, not {given!r}.")
    if given in columns:
        return given
    alike = [name for name in columns if name.casefold() == given.strip().casefold()]
    if len(alike) != 1:
        raise InputError(
            f"{option}={given!r} is not a column.{did_you_mean(given, columns)} The columns are {listed(columns)}."
        )
    return alike[0]

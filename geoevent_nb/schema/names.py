"""What a column's name says about it. A rank of 0 means that the name does not fit; a higher one fits better."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

from ..model.errors import InputError, did_you_mean, listed


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ID_WORDS = _set("id ident identifier uid uuid guid key no nr num number code ref")
_TRACKS = _set("track traj trajectory")
_MOVERS = _set(
    "vehicle veh vessel ship boat aircraft plane truck bus car cab taxi train tram van bike scooter drone "
    "trailer asset device tracker unit animal individual bird entity target mover platform buoy storm"
)
_OTHER_MOVERS = _set("fahrzeug vehiculo vehicule veiculo veicolo voertuig lorry tractor collar")
_MARKS = _set("tag plate reg registration serial flight user sensor fleet")  # Of a mover, as in plateno.
_SERIALS = ("mmsi", "ssvid", "icao24", "individuallocalidentifier")
# GTFS-Realtime's own `id` only numbers the entity within one message.
_KNOWN_IDS = {"vehiclevehicleid": 8, "vehiclevehiclelabel": 7.8, "vehiclevehiclelicenseplate": 7.7}
_KNOWN_IDS |= {"vehicletriptripid": 7.6, "tripupdatevehiclelabel": 4, "tripupdatetriptripid": 3.5}
_ALIASES = _set(
    "vin imei icao hex hexident callsign imo registration plate licenseplate tailnumber taglocalidentifier "
    "flightid flightnumber flight tag tagid userid sensorid serial serialnumber"
)
_GROUPS = _set("fleet company operator agency account org organisation organization tenant group depot")
_GENERIC_IDS = _set("id identifier uid uuid guid ident")
_NOT_TRACKS = _set(
    "event message msg record row object global feature point fix ping position location log seq sequence "
    "route line stop direction zone fence type status class category source segment seg shape block orig"
)
_DESCRIPTIONS = _NOT_TRACKS | _set(
    "speed sog velocity heading course cog bearing altitude alt ele elevation height depth z accuracy acc hdop "
    "satellites sats battery batt temp temperature fuel odometer distance count total value reading level n index "
    "state mode kind valid flag ignition alarm note notes comment description text address street city country "
    "destination origin provider protocol units color colour year month day hour minute second ns ew"
)

_TIME_WORDS = _set(
    "time timestamp datetime ts dt dtg epoch unixtime tijd zeit zeitstempel uhrzeit hora heure"
)
_DATE_WORDS = _set("date day datum fecha")
_TIME_NAMES = _set("t times when timestart basedatetime coordtimes timestamps utc fechahora horodatage")
_TIME_FILLER = _set("utc gmt z iso s ms sec seconds millis milliseconds unix epoch")
_OBSERVED = _set(
    "event gps fix position pos location report reported recorded observed observation obs start"
)
_JOURNEYS = _set("trip journey voyage")
_PLANNED = _set("end stop eta arrival departure scheduled expires expiry birth zone")
_BOOKKEEPING = _PLANNED | _set(
    "created updated modified edited edit inserted ingest ingested upload uploaded import export exported server"
)
_WRITTEN = _set("now generated updated update created modified published logged fetched retrieved asof date")
_LATER = _set("next expires expiry until")
_TIME_UNITS = {"ms": 0.001, "millis": 0.001, "milliseconds": 0.001, "minutes": 60, "mins": 60, "hours": 3600}
_TIME_UNITS |= dict.fromkeys(("seconds", "secs", "sec"), 1)
_RECEIVED = _set("receivedtime received receivedat timereceived receivetime receivedtimestamp")

_AXES = {
    **dict.fromkeys(
        _set("lon long lng longitude longitud langengrad lengtegraad longitudine 经度 経度 долгота"),
        ("x", "degrees"),
    ),
    **dict.fromkeys(
        _set("lat latitude latitud breitengrad breedtegraad latitudine 纬度 緯度 широта"), ("y", "degrees")
    ),
    "x": ("x", "any"),
    "y": ("y", "any"),
    "easting": ("x", "metres"),
    "northing": ("y", "metres"),
}
PER_DEGREE = {
    "e5": 1e5,
    "e6": 1e6,
    "e7": 1e7,
    "semicircles": 2**31 / 180,
}  # The units that a header may name.
PER_DEGREE |= dict.fromkeys(("rad", "radians"), math.pi / 180)
_AXIS_FILLER = _set("deg degree degrees dd decimal wgs84 wgs 84 n e s w ns ew north south east west")
_PLACE_WORDS = _set(
    "point pos position coord coords coordinate coordinates utm location loc geometry shape gps"
)
_NOT_AXES = _set(
    "error err accuracy acc sd std sigma delta diff speed velocity accel acceleration dir ref unit"
)
_SIDES = _set("ns ew we hemisphere hemi hem")
_SHAPES = _set("geometry geom thegeom shape wkt wkb geometrywkt wktgeom geomwkt shapewkt geog geojson xy xyz")
_PLACES = _set("location position point coordinates coords coordinate pos loc geo gps geopoint geolocation")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The lower-case words of a name, however it joins them.

    >>> words("# BaseDateTime"), words("location-long"), words("TRACKId")
    (('base', 'date', 'time'), ('location', 'long'), ('track', 'id'))
    """
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", plain)
    return tuple(re.findall(r"[^\W_]+", spaced.casefold()))


@lru_cache(maxsize=4096)
def squeezed(name: str) -> str:
    return "".join(words(name))


def _leaf(name: str) -> str:
    """The last step of a path into nested JSON."""
    return name.rpartition(".")[2] or name


GENERIC_ID, MOVERS_ID, SURE_ID = 3, 7, 7.5
PLAIN_TIME = 7
OBSERVED_TIME = 6


@lru_cache(maxsize=4096)
def track_rank(name: str) -> float:
    """How much a name is like a track id's."""
    return plain_rank(name) or loose_rank(name)


@lru_cache(maxsize=4096)
def plain_rank(name: str) -> float:
    """For the usual names of a track id."""
    whole, parts = squeezed(name), words(name)
    subject = next((whole.removesuffix(word) for word in ("id", "identifier") if whole.endswith(word)), "")
    if len(parts) > 1 and parts[-1] in _ID_WORDS:
        subject = parts[-2]
    if subject in _TRACKS:
        return 9
    if whole in _KNOWN_IDS or whole.endswith(_SERIALS):
        return _KNOWN_IDS.get(whole, 8 if squeezed(_leaf(name)) in _SERIALS else 7)
    if subject in _MOVERS:
        return 6 if subject in ("device", "tracker", "unit", "entity") else MOVERS_ID
    if whole in _MOVERS | _TRACKS and whole != "unit":
        return 5 if whole in _MOVERS else 2
    if whole in ("vin", "imei", "icao", "hex", "hexident"):
        return 4
    if whole in _GENERIC_IDS:
        return 0.1 if name == "_id" else GENERIC_ID  # The key of a stored document.
    if squeezed(_leaf(name)) in _ALIASES or whole.removesuffix("name") in _MOVERS - {whole} | _TRACKS:
        return 2
    return int(whole == "name" or (len(parts) > 1 and parts[-1] == "id" and subject not in _NOT_TRACKS))


def loose_rank(name: str) -> float:
    """For vehicleno, idtag and the like, which are the track id where no usual name will do."""
    whole = squeezed(_leaf(name))
    subjects = {cut(word) for word in _ID_WORDS for cut in (whole.removesuffix, whole.removeprefix)} - {whole}
    if subjects & (_MOVERS | _OTHER_MOVERS | _TRACKS | set(_SERIALS)) or name.lower().endswith(
        "vehicle.label"
    ):
        return GENERIC_ID
    if subjects & (_MARKS | _ALIASES) or any(
        whole.removesuffix(mark) in _MOVERS - {whole} for mark in _MARKS
    ):
        return 1
    return 0.5 if whole in _OTHER_MOVERS | {"tid", "vid", "sender"} else 0


def describes(name: str) -> bool:
    """Whether a name is that of a measure, a state or a remark, and so of no track id."""
    return (
        not _DESCRIPTIONS.isdisjoint([*words(name), squeezed(name)])
        or bool(axis(name) or shape_rank(name))
        or time_rank(name) > 3
    )


def is_identifier(name: str) -> bool:
    """Whether values under this name are labels, even where they look like numbers."""
    if squeezed(name) in _TRACKS:  # Also the usual name of a heading.
        return False
    return track_rank(name) > 0 or not _ID_WORDS.isdisjoint(words(name)[-1:])


@lru_cache(maxsize=4096)
def time_rank(name: str) -> float:
    """1 is any name at all: such a column can still be known by its values."""
    parts = words(re.sub(r"\(.*\)|\[.*\]", "", name))
    core = [word for word in parts if word not in _TIME_FILLER] or list(parts[:1])
    whole = "".join(core)
    if whole in _TIME_WORDS | _TIME_NAMES | {"datetimestamp", "datetimegroup"}:
        return PLAIN_TIME
    timely = not (_TIME_WORDS | _DATE_WORDS).isdisjoint(parts) or whole.endswith(
        ("time", "date", "timestamp")
    )
    if not _BOOKKEEPING.isdisjoint(parts):
        return 2 if timely or parts[-1] == "at" else 1
    if timely and "." in name and "start" in parts and not _JOURNEYS.isdisjoint(parts):
        return 0  # As a part of a record, a trip's start is no report's time.
    if whole.startswith(tuple(_OBSERVED)) and (timely or parts[-1] in ("at", "on")):
        return OBSERVED_TIME
    if whole in _DATE_WORDS or whole.endswith(("timestamp", "datetime")):
        return 5
    if whole in ("tst", "tmstmp"):
        return 4.5
    return 4 if timely else 3 if {"at", "seen", "utc"}.intersection(parts) else 1


def says_when_written(name: str) -> bool:
    """Whether a field of a document or a log line can be the time at which it was written."""
    return not _WRITTEN.isdisjoint(words(_leaf(name))) and _LATER.isdisjoint(words(name))


def says_when_it_arrived(name: str) -> bool:
    return squeezed(_leaf(name)).startswith(("server", "receiv", "timeserver", "dtserver"))


def offset_unit(name: str) -> float | None:
    """For the name of a count of time since a start, the seconds in its unit."""
    parts = set(words(name))
    units = [seconds for word, seconds in _TIME_UNITS.items() if word in parts]
    is_offset = parts & {"offset", "elapsed", "after"} or parts <= {*_TIME_UNITS, "dt", "t", "time", "delta"}
    return None if not (parts and is_offset) or parts & {"utc", "tz", "zone", "gmt"} else next(iter(units), 1)


def names_a_group(name: str) -> bool:
    """Whether an id is that of something that has many movers."""
    return not _GROUPS.isdisjoint(words(name))


def is_planned(name: str) -> bool:
    """Whether a time is one that is expected or that bounds something, and so is not when a report was made."""
    return not _PLANNED.isdisjoint(words(name))


def names_a_zone(name: str) -> bool:
    return bool(re.fullmatch(r"(tz|timezone)(id|name|offset)?|(utc|gmt)offset", squeezed(_leaf(name))))


def names_the_arrival(name: str) -> bool:
    return squeezed(name) in _RECEIVED


@lru_cache(maxsize=4096)
def axis(name: str) -> tuple[str, str, tuple[str, ...]] | None:
    """For a coordinate's name: "x" or "y", its unit, and the other words, which its partner shares.

    >>> axis("Start Latitude (deg)")
    ('y', 'degrees', ('start',))
    """
    parts = words(re.sub(r"(?i)\(.*\)|\[.*\]|[ _](n[/_]s|e[/_]w)$", "", name))
    if len(parts) == 1:  # GPSLAT, XCOORD
        joined = re.fullmatch(r"(gps|pos|decimal|point)(.+)|([xy])(coord|pos)", parts[0])
        parts = tuple(filter(None, joined.groups())) if joined else parts
    found = [word for word in parts if word in _AXES]
    found = [word for word in found if _AXES[word][1] != "any"] or found
    if len(found) != 1 or not _NOT_AXES.isdisjoint(parts):
        return None
    rest = tuple(word for word in parts if word not in {*_AXES, *_AXIS_FILLER, *PER_DEGREE})
    direction, unit = _AXES[found[0]]
    return None if unit == "any" and not _PLACE_WORDS.issuperset(rest) else (direction, unit, rest)


def pair_rank(unit: str, rest: tuple[str, ...]) -> int:
    """How well a pair of coordinates that `axis` found fits as the event's location."""
    if unit != "degrees":
        return 1 if rest else 2
    return 5 if not rest else 4 if _PLACE_WORDS.intersection(rest) else 3


@lru_cache(maxsize=4096)
def shape_rank(name: str) -> int:
    """2 for a name that means geometry, 1 for one that may also be an address or the like."""
    whole = squeezed(_leaf(name))
    return 2 if whole in _SHAPES else int(whole in _PLACES or pair_order(name) is not None)


def place_rank(name: str) -> float:
    """How well a column of geometry fits as the event's location, on the scale of `pair_rank`."""
    if shape_rank(name) == 2:
        return 15
    others = set(words(name)) - _PLACES - _PLACE_WORDS - _OBSERVED - {"current", "last", "data", "payload"}
    if shape_rank(name) or not _PLACES.isdisjoint(words(name)[-1:]):
        return 1 if others - _MOVERS and not pair_order(name) else 3.5
    return 0


def names_a_side(name: str) -> bool:
    """Whether it is the name of a coordinate's hemisphere, such as `lat_dir` or `N/S`."""
    return any(word in _SIDES or word in _AXES for word in (*words(name), squeezed(name)))


def is_headerless(names: Iterable[str]) -> bool:
    return all(name.startswith("field_") for name in names)


def pair_order(name: str) -> str | None:
    """Which coordinate comes first, where a name such as `latlon` says so."""
    named = re.search(r"(lat)(?:itude)?(?:lon|lng)|(?:lon|lng)g?(?:itude)?lat", squeezed(name))
    return None if named is None else "y" if named[1] else "x"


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

"""What a learner might type for each exercise, and words that its verdict must hold.

"untouched" has only the words, as its code is the lesson's. "other" is a right answer that is not the solution. The
rest are wrong, and are not among the choices. One whose words speak of the second feed passes on the lesson's own.
"""

SECOND = "but not on a second feed"
NAMED = 'ge.Filter("county IS NOT NULL")'
EXIT = 'ge.GeoTagger(counties, "exit", field="county")'
INPUTS = 'ge.merge(ge.Input("GPS") | {}, ge.Input("Engine"))'
DELETING = 'ge.UpdateFeature(delete_where="to_delete = 1")'
STAND_INS = 'repaired = ge.read_config(export, geofences=counties, stand_ins={{{}}}).services["County exits"]'
STAY = """arrivals = ge.IncidentDetector(
    ge.spatial("inside", richmond), ge.spatial("outside", richmond.buffer({!r})), expiry={!r}, keep_fields=True
)"""
STARTED = """ | ge.Filter("status = 'Started'")"""
BRAKING = """
class HardBraking(ge.Processor):
    def __init__(self):
        self.speeds = {{}}

    def handle(self, event):
        van, speed = event.track_id, event["Speed"]
        {}
        if {}:
            yield {{**event, "slowed_by": before - speed}}
"""
SLOWED = "None not in (before, speed) and before - speed > 20"
REMEMBER = "before = self.speeds.get(van); self.speeds[van] = before if speed is None else speed"

ANSWERS = {
    1: {
        "untouched": f"{SECOND}. 2 events have no 'county'",
        "other": (
            'entries = ge.Filter(ge.spatial("enter", counties)) | ge.GeoTagger(counties, "inside", field="county")',
            "the 316 events",
        ),
        "outside": (
            'entries = ge.Filter(ge.spatial("enter", counties)) | ge.GeoTagger(counties, "outside", field="county")',
            "316 events have the wrong 'county'",
        ),
        "exits": (f"entries = {EXIT} | {NAMED}", "sends 99 events, and should send 316.*217 are lost"),
        "no field": ('entries = ge.GeoTagger(counties, "enter")', "has no field 'county'"),
        "filter first": (
            f'entries = {NAMED} | ge.GeoTagger(counties, "enter")',
            "cannot run.*no field or tag",
        ),
        "no service": ("entries = ships", "cannot run. Expected a processor"),
    },
    2: {
        "untouched": "51 events, and should send 52: 5 events are lost, and 4 are false",
        "other": (f'fast_exits = {EXIT} | ge.Filter("NOT SOG <= 10") | {NAMED}', "the 52 events"),
        "the lesson's own mistake": (
            f'fast_exits = ge.Filter("SOG > 5") | {EXIT} | ge.Filter("county IS NOT NULL AND SOG > 10")',
            "LIES STILL, LEAVES FAST.*should be sent there.*'Filter' hid this track's 2 earlier events",
        ),
        "any speed": (f"fast_exits = {EXIT} | {NAMED}", "47 events are false"),
        "at the limit": (f'fast_exits = {EXIT} | {NAMED} | ge.Filter("SOG >= 10")', "false"),
        "exit filter first": (
            f'fast_exits = ge.Filter(ge.spatial("exit", counties)) | {EXIT} | ge.Filter("SOG > 10")',
            "have no 'county'",
        ),
    },
    3: {
        "untouched": "event 2, for track T1.*forgets where a track was",
        "other": ('steady = ge.Filter("geometry IS NOT NULL") | leave | enter', "the 6 events"),
        "inside only": ('steady = ge.Filter(ge.spatial("inside", fences)) | tags', "lost"),
        "by the longitudes": ('steady = ge.Filter("lon NOT IN (-117.1985, -117.1965)") | tags', SECOND),
    },
    4: {
        "untouched": "45 events, and should send 61",
        "other": (
            'exit_emails = ge.Filter("GEOMETRY IS NOT NULL")'
            f" | {EXIT} | {NAMED} | ge.EventVolumeController(interval=900)",
            "the 61 events",
        ),
        "no throttle": (f"exit_emails = {EXIT} | {NAMED}", "38 events are false"),
        "on the clock": (
            f'exit_emails = {EXIT} | {NAMED} | ge.EventVolumeController("15min", align="clock")',
            "false",
        ),
    },
    5: {
        "untouched": "48 events, and should send 72.*event 6, for track T1.*evicted the GPS record",
        "other": (f"matched = {INPUTS.format('ge.EveryNth(5)')} | joiner(cache_size=None)", "the 72 events"),
        "too slow": (
            f"matched = {INPUTS.format('ge.EventVolumeController(10)')} | joiner()",
            "should send 72",
        ),
        "no joiner": ('matched = ge.Input("GPS")', "no field 'GPS_id'"),
    },
    6: {
        "untouched": "one waits 1,026 s.*event 556, for PEGASUS.*a backlog builds",
        "other": ('balanced = enricher(cache_refresh="270s", max_records=300)', "the 7,715 events"),
        "an hour": ('balanced = enricher(cache_refresh="1h")', "have the wrong watch.*reuses a record"),
        "no room": ('balanced = enricher(cache_refresh="3min", max_records=100)', "wait over two minutes"),
        "fewer events": ("balanced = ge.EveryNth(3) | enricher()", "should send 7,715"),
        "always night": (
            """balanced = enricher(cache_refresh="1h") | ge.FieldCalculator("'Night'", field="watch")""",
            "have the wrong watch.*event 0",
        ),
        "a quick layer": (
            'balanced = ge.FieldEnricher(ge.FeatureTable(rota, valid_from="since"), "MMSI", "TRACK_ID", "watch")',
            "another layer",
        ),
        "no enricher": ("balanced = ge.NoOperation()", "cannot be held to this exercise's goal"),
    },
    7: {
        "untouched": "poll of 2020-06-30 00:05:00 UTC, for GENESIS VIGILANT.*Its row should be gone",
        "other": (
            'fast_only = ge.OrphanDetector() | ge.UpdateFeature(delete_where="to_delete = 1 OR SOG <= 10")',
            "second feed too",
        ),
        "only flagged": (
            'fast_only = ge.Filter("SOG > 10") | ge.OrphanDetector() | ge.UpdateFeature()',
            "left in the table",
        ),
        "by age": (
            'fast_only = ge.Filter("SOG > 10") | ge.FieldCalculator("receivedTime()", field="seen", type="Date")'
            """ | ge.UpdateFeature(delete_where="seen < CURRENT_TIMESTAMP - INTERVAL '4' MINUTE")""",
            f"{SECOND}.*left in the table",
        ),
        "no table": ('fast_only = ge.Filter("SOG > 10") | ge.OrphanDetector()', "should end in a table"),
    },
    8: {
        "untouched": "1 event has the wrong 'slowed_by', 1 is lost, and 1 is false",
        "other": (BRAKING.format(REMEMBER, SLOWED), "the 2 events"),
        "a new van": (BRAKING.format("before = self.speeds[van]", SLOWED), "It stops when it looks up '007'"),
        "no care for nulls": (
            BRAKING.format(
                "before = self.speeds.get(van, 0); self.speeds[van] = speed", "before - speed > 20"
            ),
            f"{SECOND}.*stops at an error in its own code",
        ),
        "ids as numbers": (BRAKING.format(f"van = van.lstrip('0'); {REMEMBER}", SLOWED), "lost"),
        "state outside": (
            "speeds = {}"
            + BRAKING.format(
                REMEMBER.replace("self.", ""), SLOWED.replace("> 20", "> 20 or speed > 40 > (before or 99)")
            ),
            "Keep all state on self",
        ),
    },
    9: {
        "untouched": "97 events, and should send 99: 39 events have no 'county', and 2 are lost",
        "other": ("repaired = eval(repr(findings.fixed))", "the 99 events"),
        "one fix": ("repaired = nulls.fixed", "39 events have no 'county'"),
        "no enricher": (
            f'repaired = ge.Filter("GEOMETRY IS NOT NULL") | {EXIT} | {NAMED}',
            "no field 'call'",
        ),
    },
    10: {
        "untouched": "39 events have no 'message'",
        "other": ("repaired = eval(repr(findings[0].fixed))", "the 99 events"),
        "the county it is in": (
            STAND_INS.format('"Name the county": ge.GeoTagger(counties, "inside", field="county")'),
            "the wrong 'message'",
        ),
        "the placeholder": ('repaired = config.services["Speed watch"]', "cannot run.*Quiet period"),
    },
    11: {
        "untouched": "38 events, and should send 26",
        "other": (
            "class Once(ge.Processor):\n"
            "    def __init__(self):\n"
            "        self.seen = set()\n"
            "    def handle(self, event):\n"
            "        if (report := (event.track_id, event['BaseDateTime'])) not in self.seen:\n"
            "            self.seen.add(report)\n"
            "            yield event\n"
            "guarded = Once() | exits",
            "the 26 events",
        ),
        "null filter": ('guarded = ge.Filter("GEOMETRY IS NOT NULL") | exits', "12 events are false"),
    },
    12: {
        "untouched": "77 events, and should send 58",
        "other": (STAY.format(100, None) + STARTED, "the 58 events"),
        "a wider margin": (STAY.format("110m", "30min") + STARTED, f"{SECOND}.*lost"),
        "every record": (STAY.format("100m", "30min"), "false"),
    },
    13: {"untouched": "81 events, and should send 16"},
}

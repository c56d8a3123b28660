"""A Stepper on each pitfall, on a small feed and on the bundled ships. The tests and the manual's pictures use them."""

import pandas as pd

import geoevent_nb as ge

START = pd.Timestamp("2024-05-01 08:00Z")


def order(ships):
    feed, fences, field = _crossings(ships)
    service = ge.Filter(ge.spatial("exit", fences)) | ge.GeoTagger(fences, "exit", field=field)
    return ge.Stepper(service, feed, position=2522 if ships else 6)


def null_geometry(ships):
    feed, fences, field = _crossings(ships)
    service = ge.GeoTagger(fences, "exit", field=field) | ge.Filter(f"{field} IS NOT NULL")
    crossing = 2521 if ships else 5
    track = feed["MMSI" if ships else "id"]
    feed.loc[feed.index[:crossing][track[:crossing] == track[crossing]][-1], "geometry"] = None
    return ge.Stepper(service, feed, position=crossing + 1)


def throttle(ships):
    feed, fences, field = _crossings(ships)
    tagger = ge.GeoTagger(fences, "exit", field=field)
    service = (
        ge.EventVolumeController("5min" if ships else "30s") | tagger | ge.Filter(f"{field} IS NOT NULL")
    )
    on_time = ge.replay(tagger | ge.Filter(f"{field} IS NOT NULL"), feed).sources()
    late = [each for each in ge.replay(service, feed).sources() if each not in on_time]
    late = [each for each in late if not ships or feed["SOG"][each] > 15]
    return ge.Stepper(service, feed, position=int(late[len(late) // 2]) + 1, node="EventVolumeController")


def join_eviction(ships):
    if ships:
        harbor = ge.datasets.harbor()
        late = harbor["received_time"] + pd.Timedelta("20s")
        status = pd.DataFrame({"MMSI": harbor["MMSI"], "Status": harbor["Status"], "time": late})
        feeds, key = {"Ships": harbor, "Status": ge.as_feed(status, track_id="MMSI")}, "MMSI"
    else:
        times = [
            (truck, START + pd.Timedelta(seconds=10 * lap + truck)) for lap in range(6) for truck in range(3)
        ]
        gps = pd.DataFrame(
            {"id": f"T{truck + 1}", "time": time, "lon": -117.2 + at / 2000, "lat": 34.05 + truck / 500}
            for at, (truck, time) in enumerate(times)
        )
        engine = gps[["id"]].assign(time=gps["time"] + pd.Timedelta("5s"), rpm=1500)
        feeds, key = {"GPS": ge.as_feed(gps), "Engine": ge.as_feed(engine)}, "id"
    first, second = feeds
    stepper = ge.Stepper(ge.EventJoiner(first, key, second, key, cache_size=40 if ships else 1), feeds)
    stepper.seek(5000 if ships else 15)
    stepper.jump("fault")
    return stepper


def stale_value(ships):
    feed, key = (ge.datasets.harbor(), "MMSI") if ships else (ge.datasets.campus(), "id")
    start, tracks = feed["received_time"].min(), feed[[key]].drop_duplicates()
    change = start + pd.Timedelta("30min" if ships else "25s")
    rota = pd.concat([tracks.assign(crew="Evening", since=start), tracks.assign(crew="Night", since=change)])
    layer = ge.FeatureTable(rota, latency=0.6, valid_from="since")
    enricher = ge.FieldEnricher(layer, key, "TRACK_ID", "crew", cache_refresh="20min" if ships else "1min")
    stepper = ge.Stepper(enricher, feed, position=4500 if ships else 4)
    stepper.jump("stale value")
    return stepper


def orphan(ships):
    stepper = ge.Stepper(ge.UpdateFeature(), polls(ships), position=200 if ships else 0)
    stepper.jump("orphan row")
    return stepper


def polls(ships):
    if not ships:
        fleet = pd.DataFrame({"id": ["T1", "T2", "T3"], "lat": [34.05, 34.052, 34.054]})
        lists = [fleet if poll < 3 else fleet[fleet["id"] != "T2"] for poll in range(6)]
        minute = pd.Timedelta("1min")
        return ge.Polls(
            {START + n * minute: each.assign(lon=-117.2 + n / 500) for n, each in enumerate(lists)}, "Trucks"
        )
    moving = ge.datasets.harbor().query("SOG > 3")[["MMSI", "VesselName", "geometry", "received_time"]]
    groups = moving.groupby(moving["received_time"].dt.ceil("5min"))
    lists = {
        time: rows.drop_duplicates("MMSI", keep="last").drop(columns="received_time") for time, rows in groups
    }
    return ge.Polls(lists, "UnderWay")


def _crossings(ships):
    if ships:
        return ge.datasets.harbor(), ge.datasets.counties(), "county"
    return ge.datasets.campus(), ge.datasets.campus_fences(), "yard"


PITFALLS = {
    each.__name__: each for each in (order, null_geometry, throttle, join_eviction, stale_value, orphan)
}

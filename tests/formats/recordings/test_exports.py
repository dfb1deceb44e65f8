"""Files in the shapes that apps and databases export, each with the same generated readings."""

from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensegate.core.channels import AXES, GRAVITY, GYRO_AXES
from sensegate.errors import SensegateError
from sensegate.formats.recordings import read_labelled, read_recording
from sensegate.formats.vocabulary import ROOM_CHANNELS
from tests.formats.recordings.files import START, zipped

S = np.arange(100) / 25
LINEAR = np.outer(np.sin(2 * np.pi * 2 * S), [1.0, 3.0, 0.5])
PULL = np.tile([0, 0.6 * GRAVITY, 0.8 * GRAVITY], (100, 1))
TOTAL, TURN = LINEAR + PULL, LINEAR / 10
NS = [START * 10**9 + 40_000_000 * row for row in range(100)]
MS = [ns // 10**6 for ns in NS]

MINUTES = 300.0 * np.arange(24)
ROOM = np.column_stack([20 + MINUTES / 3000, 40 + MINUTES / 600, MINUTES / 10, 430 + MINUTES / 30])
TEMPERATURE, HUMIDITY, LIGHT, CO2 = ROOM.T


def dates(seconds, form="%Y-%m-%d %H:%M:%S", hours=0):
    """`%f` is cut to milliseconds."""
    moments = (datetime.fromtimestamp(START + s + 3600 * hours, UTC) for s in seconds)
    return [it.strftime(form.replace("%f", f"{it.microsecond // 1000:03}")) for it in moments]


def table(header, *columns, separator=","):
    """A column may be [rows], [rows, 3], or one cell for every row."""
    count = max(len(column) for column in columns if not isinstance(column, str))
    blocks = [[c] * count if isinstance(c, str) else c for c in columns]
    rows = np.column_stack([np.array(block, object) for block in blocks])
    return header + "\n" + "".join(separator.join(map(str, row)) + "\n" for row in rows)


def stacked(header, *tables):
    return header + "".join(table("", *columns)[:-1] for columns in tables) + "\n"


FINE = "%Y-%m-%dT%H:%M:%S.%f"
IN_G = "x-axis (g),y-axis (g),z-axis (g)"
DATED_MOTION = {
    "MetaWear: an epoch and a local time": table(
        f"epoch (ms),time (01:00),elapsed (s),{IN_G}", MS, dates(S, FINE, 1), S, TOTAL / GRAVITY
    ),
    "MetaWear, older": table(
        f"epoc (ms),timestamp (-0500),elapsed (s),{IN_G}",
        *(MS, dates(S, "%Y-%m-%dT%H.%M.%S.%f", -5), S, TOTAL / GRAVITY),
    ),
    "a zone in the header alone": table(
        "timestamp (-0500),x,y,z", dates(S, "%Y-%m-%dT%H.%M.%S.%f", -5), TOTAL
    ),
    "an epoch under any name": table("time,rx,x,y,z", dates(S, FINE, 2), MS, TOTAL),
    "a counter as large as an epoch": table(
        "serial no,when,x,y,z", 1_500_000_000 + np.arange(100), dates(S, FINE), TOTAL
    ),
    "Polar Sensor Logger": table(
        "Phone timestamp;sensor timestamp [ns];X [mg];Y [mg];Z [mg]",
        *(dates(S, FINE), [ns - 12 * 10**17 for ns in NS], TOTAL / GRAVITY * 1000),
        separator=";",
    ),
    "a date beats a count since boot": table("t,logged,x,y,z", S + 500, dates(S, FINE), TOTAL),
    "rounded dates beside a fine count": table(
        "datetime,millis,x,y,z", dates(S), S * 1e3 + 7, TOTAL
    ),
    "AndroSensor": table(
        ";".join(
            [
                *(f"{it} {a} (m/s²)" for it in ("ACCELEROMETER", "GRAVITY") for a in "XYZ"),
                *(f"LINEAR ACCELERATION {a} (m/s²)" for a in "XYZ"),
                *(f"MAGNETIC FIELD {a} (μT)" for a in "XYZ"),
                "Time since start in ms;YYYY-MO-DD HH-MI-SS_SSS",
            ]
        ),
        *(TOTAL, PULL, LINEAR, TOTAL * 4, S * 1000, dates(S, "%Y-%m-%d %H:%M:%S:%f")),
        separator=";",
    ),
    "SensorLog": table(
        "loggingTime(txt),accelerometerTimestamp_sinceReboot(s),"
        + ",".join(
            f"{name}{axis}(G)"
            for name in ("motionUserAcceleration", "accelerometerAcceleration")
            for axis in "XYZ"
        ),
        *(dates(S, f"{FINE}+01:00", 1), S + 900, LINEAR / GRAVITY, TOTAL / GRAVITY),
    ),
    "WitMotion": table(
        "Time,Device name,AccX(g),AccY(g),AccZ(g),AngleX(°),AngleY(°),AngleZ(°),Temperature(°C)",
        *(dates(S, FINE), "WT901", TOTAL / GRAVITY, TOTAL, "31"),
    ),
    "a row for each sensor": stacked(
        "timestamp,sensor,x,y,z",
        (NS, "GYROSCOPE", TURN),
        (NS, "MAGNETIC_FIELD", TOTAL * 4),
        (NS, "LINEAR_ACCELERATION", LINEAR),
        (NS, "ACCELEROMETER", TOTAL),
    ),
    "a row for each axis": stacked(
        "_time,_value,_field,_measurement",
        *((dates(S, FINE), TURN[:, i], axis, "gyro") for i, axis in enumerate(AXES)),
        *((dates(S, FINE), TOTAL[:, i], axis, "accel") for i, axis in enumerate(AXES)),
    ),
    "Sensor Logger with other headers": zipped(
        {
            f"{name}.csv": table(
                "time,seconds_elapsed," + ",".join(f"{name.upper()} {a} (m/s²)" for a in "ZYX"),
                *(NS, S, values[:, ::-1]),
            )
            for name, values in (("Accelerometer", LINEAR), ("Gravity", PULL))
        }
    ),
    "Polar's folder": zipped(
        {
            "Polar_Sense_A1_MAGN.txt": table("Phone timestamp,X [G],Y [G],Z [G]", MS, PULL / 9),
            "Polar_Sense_A1_ACC.txt": table(
                "Phone timestamp,X [g],Y [g],Z [g]", MS, TOTAL / GRAVITY
            ),
            "notes.txt": "A walk.\nIt rained.\n",
        }
    ),
}


def phyphox(name, unit, values, seconds=S):
    return table('"Time (s)",' + ",".join(f'"{name} {a} ({unit})"' for a in AXES), seconds, values)


META = {
    "meta/device.csv": '"property","value"\n"version","1.1"\n"accelerometer Range","78"\n',
    "meta/time.csv": '"event","experiment time","system time"\n"START",0,1.7982E9\n',
}
UNDATED_MOTION = {
    "Physics Toolbox": "\n" + table("time,gFx,gFy,gFz,ax,ay,az,", S, TOTAL / GRAVITY, LINEAR, ""),
    "gravity in the second set": table("t,x,y,z,acc_x,acc_y,acc_z", S, LINEAR, TOTAL),
    "a browser's DeviceMotion": table(
        "t," + ",".join(f"acceleration{k}.{a}" for k in ("", "IncludingGravity") for a in AXES),
        *(S, LINEAR, TOTAL),
    ),
    "labels that sound like sensors": table(
        "t,x,y,z,type", S, TOTAL, ["free fall", "acceleration", "braking", "user walks"] * 25
    ),
    "notes beside it": zipped({"gravity test.csv": table("t,x,y,z", S, TOTAL), "a.txt": "b\n1"}),
    "a time in another language": table("x,y,z,Zeit (ms)", TOTAL, S * 1000),
    "Xsens": table("t,FreeAcc_X,FreeAcc_Y,FreeAcc_Z,Acc_X,Acc_Y,Acc_Z", S, LINEAR, TOTAL),
    "phyphox": zipped({"Raw Data.csv": phyphox("Acceleration", "m/s^2", TOTAL)} | META),
    "phyphox, several sensors": zipped(
        META
        | {
            "Accelerometer.csv": phyphox("Acceleration", "m/s^2", TOTAL),
            "Gyroscope.csv": phyphox("Gyroscope", "rad/s", TURN),
            "Linear Acceleration.csv": phyphox("Linear Acceleration", "m/s^2", LINEAR),
            "Magnetometer.csv": phyphox("Magnetic field", "µT", TOTAL * 4),
        }
    ),
    "phyphox, bare axes": zipped(
        {
            "Linear Accelerometer.csv": phyphox("", "m/s^2", LINEAR),
            "Accelerometer.csv": phyphox("", "m/s^2", TOTAL),
        }
    ),
}


@pytest.mark.parametrize("wanted", [None, AXES])
@pytest.mark.parametrize("name", DATED_MOTION | UNDATED_MOTION)
def test_acceleration_with_gravity_at_its_true_times(read, name, wanted):
    samples = read((DATED_MOTION | UNDATED_MOTION)[name], wanted=wanted)
    assert_allclose(samples.select(AXES), TOTAL, atol=1e-6)
    assert_allclose(samples.t, S + START * (name in DATED_MOTION), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("header", "scale"),
    [
        ("x,y,z", 1),
        ("gx,gy,gz", 1),
        ("wx,wy,wz", 1),
        ("X [dps],Y [dps],Z [dps]", 180 / np.pi),
        ("gyro_x_deg_s,gyro_y_deg_s,gyro_z_deg_s", 180 / np.pi),
        ("AsX(°/s),AsY(°/s),AsZ(°/s)", 180 / np.pi),
    ],
)
def test_a_folder_gives_each_sensor_at_its_own_times(tmp_path, header, scale):
    (tmp_path / "acc.csv").write_text(table("t,x,y,z", S, TOTAL))
    (tmp_path / "gyro.csv").write_text(table(f"t,{header}", S[::2] + 0.01, TURN[::2] * scale))
    samples = read_recording(tmp_path)
    turning = ~np.isnan(samples.column("gx"))
    assert_allclose(samples.select(GYRO_AXES)[turning], TURN[::2], atol=1e-9)
    assert_allclose(samples.select(AXES)[~turning], TOTAL)
    assert_allclose(samples.t[turning], S[::2] + 0.01)


ISO = dates(MINUTES, "%Y-%m-%dT%H:%M:%SZ")
LOCAL, PLAIN = dates(MINUTES, hours=7), dates(MINUTES)
BY_NAME = dict(zip(("temperature", "humidity", "illuminance", "co2"), ROOM.T, strict=True))
ROOMS = {
    "Grafana": table(
        '"Time","temperature.mean","humidity.mean","illuminance.mean","co2"', PLAIN, ROOM
    ),
    "Grafana, with tags": table(
        "Time,air.mean_temperature,humidity {room: den},last_lux,env.CO2 {host: pi}", PLAIN, ROOM
    ),
    "pandas": table(",temperature,humidity,light,co2", PLAIN, ROOM),
    "pandas, with no header over its index": table("temperature,humidity,light,co2", PLAIN, ROOM),
    "AirGradient": table(
        "Local Date/Time,UTC Date/Time,CO2 (ppm) raw,Temperature (°C) raw,"
        "Temperature (°C) corrected,Humidity (%) corrected,Light,CO2 (ppm) corrected",
        *(LOCAL, ISO, CO2 + 9, TEMPERATURE + 1, ROOM),
    ),
    "UTC by its header": table("Local time,Time UTC,temp,rh,lux,co2", LOCAL, PLAIN, ROOM),
    "Netatmo": "Name;Long;Lat\nDen;8.1;50.2\n"
    + table(
        "Timestamp;Timezone : Asia/Bangkok;Temperature;Humidity;Light;CO2",
        *(START + MINUTES, LOCAL, ROOM),
        separator=";",
    ),
    "HOBO": '"Plot Title: Den"\n'
    + table(
        '"#","Date Time, GMT+07:00","Temp, °F (LGR S/N: 1)","RH, % (LGR S/N: 1)",'
        '"Light, Lux (LGR S/N: 1)","CO2, ppm (LGR S/N: 1)"',
        *(
            range(24),
            dates(MINUTES, "%m/%d/%y %I:%M:%S %p", 7),
            TEMPERATURE * 1.8 + 32,
            ROOM[:, 1:],
        ),
    ),
    "a zone's name in the header": table("timestamp(Asia/Bangkok),temp,humid,lux,co2", LOCAL, ROOM),
    "in German": table(
        "Datum;Uhrzeit;Temperatur;Luftfeuchtigkeit;Helligkeit;CO2",
        *(dates(MINUTES, "%d.%m.%Y"), dates(MINUTES, "%H:%M"), ROOM),
        separator=";",
    ),
    "other thermometers beside it": table(
        "time,cpu_temp,Outdoor Temperature,SCD41 Temperature,SHT40 Temperature,rh,lux,co2",
        *(ISO, "50", "3", TEMPERATURE + 2, ROOM),
    ),
    "Home Assistant": stacked(
        "entity_id,state,last_changed",
        *((f"sensor.office_{name}", values, ISO) for name, values in BY_NAME.items()),
        ("light.office", ["on", "off"], ISO[:2]),
        ("sensor.office_plug_device_temperature", [41, 42], ISO[:2]),
    ),
    "InfluxDB": "#group,false,false,true,true,false,false,true,true\n#default,_result,,,,,,,\n"
    + stacked(
        ",result,table,_start,_stop,_time,_value,_field,_measurement,sensor_id",
        *(
            ("", "", str(index), ISO[0], ISO[-1], ISO, values, name, "air", "s1")
            for index, (name, values) in enumerate(BY_NAME.items())
        ),
    ),
    "Home Assistant through InfluxDB": stacked(
        "_time,_value,_field,_measurement,entity_id",
        (ISO, TEMPERATURE * 1.8 + 32, "value", "°F", "den_temperature"),
        (ISO, HUMIDITY, "value", "%", "den_humidity"),
        (ISO, LIGHT, "value", "lx", "den_illuminance"),
        (ISO, CO2, "value", "ppm", "den_carbon_dioxide"),
    ),
    "a database's dump": table(
        "id,created_at,what,value,unit",
        *(
            range(96),
            np.repeat(ISO, 4),
            [*BY_NAME] * 24,
            ROOM.ravel(),
            ["C", "%", "lx", "ppm"] * 24,
        ),
    ),
    "a file for each channel": zipped(
        {f"den/{name}.csv": table("time,value", ISO, values) for name, values in BY_NAME.items()}
    ),
}


@pytest.mark.parametrize("wanted", [None, ROOM_CHANNELS])
@pytest.mark.parametrize("name", ROOMS)
def test_a_rooms_four_channels_at_their_true_times(read, name, wanted):
    samples = read(ROOMS[name], wanted=wanted)
    assert_allclose(samples.select(ROOM_CHANNELS), ROOM)
    assert_array_equal(samples.t, START + MINUTES)


def test_a_named_zone_settles_the_hour_that_winter_repeats(read):
    cells = [f"2026-10-25 {hour:02}:{minute}0" for hour in (1, 2, 2, 3) for minute in (0, 2, 4)]
    samples = read(table("Time (Europe/Oslo),co2", cells, CO2[:12]))
    assert_array_equal(samples.t, 1_792_882_800 + 1200 * np.arange(12))


def test_home_assistants_state_stands_until_it_changes(read):
    history = stacked(
        "entity_id,state,last_changed",
        ("sensor.co2", CO2[:5], ISO[:5]),
        ("sensor.lux", [7, "unavailable"], [ISO[1], ISO[3]]),
    )
    assert_array_equal(read(history).column("light"), [np.nan, 7, 7, np.nan, np.nan])


def history(*entities):
    series = ((name, CO2 + 100 * index, ISO) for index, name in enumerate(entities))
    return stacked("entity_id,state,last_changed", *series)


@pytest.mark.parametrize(
    ("entities", "told"),
    [
        (["sensor.office_co2", "sensor.office_illuminance"], "state"),
        (["sensor.a1"], "state"),
        (["sensor.office_co2", "sensor.hall_co2"], "sensor.office_co2"),
    ],
)
def test_a_named_column_is_one_series(read, entities, told):
    assert_array_equal(read(history(*entities), columns={"co2": told}).column("co2"), CO2)


def test_labels_follow_a_long_tables_rows(save):
    states = ["out"] * 10 + ["in"] * 14
    series = ((ISO, name, values, states) for name, values in BY_NAME.items())
    samples, labels = read_labelled(save(stacked("time,sensor,value,label", *series)), "label")
    assert (len(samples), labels.tolist()) == (24, states)


@pytest.mark.parametrize(
    ("content", "unused"),
    [
        (ROOMS["AirGradient"], r"not used: 'CO2 (ppm) raw', 'Temperature (°C) raw';"),
        (
            table("t,co2,cpu_temp,Humidity Probe", MINUTES, ROOM[:, 1:]),
            "'cpu_temp', 'Humidity Probe'",
        ),
        (UNDATED_MOTION["Physics Toolbox"], "'ax', 'ay', 'az' (no gravity)"),
    ],
    ids=["raw", "doubtful", "no gravity"],
)
def test_each_column_that_looks_like_a_channel_and_is_not_used_is_named(
    read, caplog, content, unused
):
    read(content)
    assert unused in caplog.text


def test_a_models_own_channels_keep_their_names(read, caplog):
    content = table("t,gyro_x,axle_temp,temperature.mean,humidity (knots)", S[:24], ROOM)
    own = ("gyro_x", "axle_temp", "temperature.mean")
    assert_array_equal(read(content, wanted=own).select(own), ROOM[:, :3])
    untrained = read(content.replace("(knots)", ""), wanted=())
    assert untrained.channels == ("gx", "humidity", "axle_temp", "temperature.mean")
    assert not caplog.text


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("batteryLevel,batteryState", "0.5,charging", [50, 1]),
        ("battery,charging", "80,false", [80, 0]),
        ("battery,charging", "3.7,0", [np.nan, 0]),
        ("Battery (V),charging", "12,maybe", [np.nan, np.nan]),
    ],
)
def test_a_battery_is_read_only_in_percent(read, header, cells, expected):
    samples = read(f"t,co2,{header}\n0,640,{cells}\n")
    assert_array_equal(samples.select(["battery", "charging"]), [expected])


TWO_ROOMS = stacked("time,place,co2", (ISO, "den", CO2), (ISO, "hall", CO2 + 50))
REFUSED = {
    "both 'sensor.a_co2' and 'sensor.b_co2' could be co2": (
        history("sensor.a_co2", "sensor.b_co2"),
        {},
    ),
    "has 2 columns or series named 'state'; name one of 'sensor.a'": (
        history("sensor.a", "sensor.b"),
        {"columns": {"co2": "state"}},
    ),
    "no column for co2 among 'sensor.a', 'sensor.b'": (
        history("sensor.a", "sensor.b"),
        {"wanted": ["co2"]},
    ),
    "'place' changes from 'den' to 'hall'": (TWO_ROOMS, {}),
    "changed for winter": (table("time,co2", dates([*range(0, 3600, 60)] * 2), range(120)), {}),
    "can be used: 'lin_acc_x', 'lin_acc_y', 'lin_acc_z' .no gravity": (
        table("t,lin_acc_x,lin_acc_y,lin_acc_z", S, LINEAR),
        {"wanted": AXES},
    ),
    "both 'hip_acc_x' and 'arm_acc_x' could be x": (
        table(
            "t," + ",".join(f"{p}_acc_{a}" for p in ("hip", "arm") for a in AXES), S, TOTAL, PULL
        ),
        {},
    ),
    "give each file alone": (
        zipped(
            {"mon.csv": table("t,co2", MINUTES, CO2), "tue.csv": table("t,CO2", MINUTES, CO2 + 1)}
        ),
        {},
    ),
    "can't be lined up": (
        zipped({"a.csv": table("t,co2", MINUTES, CO2), "b.csv": table("t,lux", ISO, LIGHT)}),
        {},
    ),
    "no column for x, y, z among .*'Light.csv/lux'": (
        zipped(META | {"Light.csv": table("t,lux", MINUTES, LIGHT)}),
        {"wanted": AXES},
    ),
    "line 2: 'sensor.co2' is 'error', not a number": (
        stacked("entity_id,state,last_changed", ("sensor.co2", ["error", 640], ISO[:2])),
        {},
    ),
    "--column 't=unnamed 1:dmy'": (",co2\n01/02/2024,640\n02/02/2024,650\n", {}),
    "is JSON": ('[{"sensor": "Accelerometer", "x": "1"}]', {}),
    "is an SQLite database": (b"SQLite format 3\0", {}),
    "is a Parquet file": (b"PAR1\0", {}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_true_cause(read, message):
    content, options = REFUSED[message]
    with pytest.raises(SensegateError, match=message):
        read(content, **options)


def test_a_column_with_no_header_is_named_by_its_number(read):
    assert read(",co2\n01/02/2024,640\n", columns={"t": "unnamed 1:dmy"}).t == 1706745600


def test_naming_one_axis_chooses_its_set(read):
    content, _ = REFUSED["both 'hip_acc_x' and 'arm_acc_x' could be x"]
    assert_allclose(read(content, columns={"x": "arm_acc_x"}).select(AXES), PULL)

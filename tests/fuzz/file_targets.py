"""Each kind of file with examples to mutate, and what must hold for any bytes."""

import gzip
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from sensegate.errors import SensegateError
from sensegate.formats.mapping import Mapping
from sensegate.formats.recordings.archives import Content
from sensegate.formats.recordings.kinds import parse_recording
from sensegate.formats.recordings.options import Options
from sensegate.formats.recordings.spool import Spool
from sensegate.formats.yaml_file import read_yaml
from tests.formats.recordings.files import START, fit, gpx, sealed, sensor_csv, steady, tcx, zipped
from tests.formats.recordings.test_wav import riff

WORDS = [
    "1e308",
    "-1e308",
    "nan",
    "inf",
    "1e-320",
    "9" * 30,
    "1.234",
    "1,234",
    "(ms)",
    "(g)",
    " PM",
]
WORDS += ["24:00", "+01:00", "Dec", "cadence", "speed", "date", "gravityX", "*a", "&a ", "<<: "]

_TABLES = [
    b"t,x,y,z\n0,0.1,9.8,0\n0.02,0.2,9.7,\n",
    b'Room\nDate;Time;Temp (F);RH;co2\n25.12.2026;9:30;"70,5";41;1.040\n1.1.27;9:31;71;42;n/a\n',
    b"timestamp\tcadence\tPace (min/km)\tdevice\n12/25/26 1:00:00 PM\t170\t4:10\ta\n",
    b'"date","Light"\n"1","2015-02-02 14:19:00",585.2 lx\n',
    b"time,cadence,enhanced_speed,fractional_cadence\ns,,m/s,\n1798200000,85,3,0.5\n",
    b"entity_id,state,last_changed\nsensor.co2,640,2026-12-25T12:00Z\nsensor.lux,3,2026-12-25T12:01Z\n",
    b"time,sensor,x,y,z\n0.1,acc,0,0,9.8\n0.1,gyro,1,2,3\n0.2,acc,0,1,9.7\n",
    b"epoch (ms),Time (Europe/Oslo),gFx,gFy,gFz,ax,ay,az\n"
    b"1798200000000,2026-12-25 13.00.00,0,0,1,0,1,0\n",
    b"t,lat,lon,speed,battery\n0,50,8,3,80\n40,50.001,8,-1,79\n80,50.002,8,3,79\n",
    b"gravityX,gravityY,gravityZ,accelerationX,accelerationY,accelerationZ\n0,0,1,0,1,0\n",
]
_SENSOR = sensor_csv([START, START + 1], z=[0, 1], y=[9, 9], x=[0, 0])
_EXPORT = dict.fromkeys(("Accelerometer.csv", "Gravity.csv", "Location.csv"), _SENSOR)


def check_recording(content):
    for options in (Options(), Options(rate_hz=50.0, unit="g"), Options(wanted=["speed", "x"])):
        with suppress(SensegateError):
            samples = parse_recording(Content.of(content, "file"), options, Spool())[:]
            assert len(samples) and np.isfinite(samples.t).all() and (np.diff(samples.t) >= 0).all()
            assert not {"latitude", "longitude"} & set(samples.channels)


def check_yaml(content):
    with tempfile.NamedTemporaryFile() as file, suppress(SensegateError):
        file.write(content)
        file.flush()
        assert isinstance(read_yaml(Path(file.name), Mapping), Mapping)


TARGETS = {
    "csv": (check_recording, _TABLES),
    "xml": (check_recording, [tcx(steady(3)), gpx(steady(2), steady(4)[2:])]),
    # A right checksum lets a changed message get past the library's first check.
    "fit": (lambda body: check_recording(sealed(body)), [fit(steady(4))[12:-2]]),
    "wav": (check_recording, [riff(1, 16, bytes(range(12))), riff(3, 32, bytes(8))]),
    "packed": (
        check_recording,
        [gzip.compress(_TABLES[0]), zipped(_EXPORT, zipfile.ZIP_STORED), zipped({"a": _TABLES[0]})],
    ),
    "yaml": (check_yaml, [b"channels:\n  x: &a {path: a.b, unit: g, scale: 1e-3}\n  y: *a\n"]),
}

"""The words that people and makers use for channels and units.

The file readers, the presets and the doctor all go by these tables. `meanings.py` has the rules
that apply them to a name.
"""

import math
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sensegate.core.channels import AXES, GRAVITY, GYRO_AXES
from sensegate.core.samples import Array

ROOM_CHANNELS = ("temperature", "humidity", "light", "co2")
FLAG_CHANNELS = ("motion", "charging", "worn")  # 0 or 1, which may be written as in FLAGS


def _words(*texts: str) -> frozenset[str]:
    return frozenset(" ".join(texts).split())


class Names(NamedTuple):
    """In lower case without punctuation, the most trusted first. A unit may follow a colon."""

    anywhere: str  # may follow other words, as in `office temperature`
    alone: str = ""  # too short or too common for that


NAMES = {
    "t": Names(
        "",
        "t timestamp datetime time date ts unixtime unix epoch epoc timestamputc utc stamp "
        "recordedat createdat receivedat measuredat lastchanged lastupdated secondselapsed:s "
        "elapsedseconds:s seconds:s secs:s millis:ms milliseconds:ms ms:ms micros:us elapsed "
        "elapsedtime reltime",
    ),
    "temperature": Names(
        "temperature temp airtemperature airtemp indoortemperature roomtemperature atmp tempc:C "
        "tempf:F tempinf:F temperatur température temperatura temperatuur tmp",
        "tc:C tf:F celsius:C fahrenheit:F",
    ),
    "humidity": Names(
        "humidity relativehumidity rh hum humid relhumidity indoorrelativehumidity indoorhumidity "
        "rhum humi humidityin luftfeuchtigkeit luftfeuchte feuchtigkeit humidité humedad umidità"
    ),
    "light": Names(
        "light illuminance lux lightlevel illumination ambientlight lightintensity luminosity "
        "luminance illum helligkeit",
        "lx lum",
    ),
    "co2": Names("co2 carbondioxide indoorco2 co2concentration co2level rco2 co2ppm:ppm"),
    "motion": Names("motion motiondetected pir:count presence:count occupancy:count"),
    "cadence": Names(
        "cadence runcadence runningcadence", "cad steprate:spm stepsperminute:spm spm:spm"
    ),
    "stride": Names("stride steplength stridelength"),
    "speed": Names(
        "",
        "speed enhancedspeed watchspeed strydspeed runningspeed gpsspeed groundspeed "
        "locationspeed velocity velocitysmooth pace",
    ),
    "heart_rate": Names("heartrate hr", "pulse bpm"),
    "altitude": Names(
        "altitude", "enhancedaltitude elevation ele alt watchelevation strydelevation"
    ),
    "battery": Names(
        "batterylevel batterypercent:% batterypercentage:% battery batt", "bat stateofcharge:%"
    ),
    "charging": Names("charging", "batterystate chargestate"),
    "worn": Names("worn", "onbody onwrist wearing"),
}
# Makers call a motion sensor by these too, but in a file they usually name the true answer.
LABEL_WORDS = _words("occupancy presence")
TIME_WORDS = _words("time timestamp date datetime epoch epoc unix utc elapsed stamp ts uptime")
# A name that holds one of these at least looks like that channel.
STEMS = {stem: stem for stem in ("temperature", "humidity", "co2", "cadence")} | {
    "illumin": "light"
}
POSITION = re.compile(
    r"latitude|longitude|(?<![a-z])(gps)?(lat|lon|lng|latlng)(?![a-z])|^(gps.?|position.?)?long$"
)

# Columns and keys that say whose reading it is, the most telling first.
DEVICE_KEYS = (
    *("deviceid", "devicename", "device", "devid", "deveui", "nodeid", "node", "sensorid"),
    *("serialno", "serialnumber", "serial", "sn", "mac", "src", "roomid", "room", "entityid"),
)
RATE_KEYS = _words("rate ratehz hz samplerate samplingrate fs odr")
# Keys under which a radio or its gateway describes itself.
RADIO_WORDS = _words(
    "rx tx gateway gateways gw gws hotspots basestations radio lora wifi network settings config",
    "locations",
)
# Topic levels that say what is sent, and not by whom.
GENERIC_LEVELS = _words(
    "state status stat data telemetry tele json up uplink rx rpc event events sensor sensors value",
    "values reading readings measurement measurements report message messages payload out update",
    "env environment climate imu",
)
# In a table with a row for each sensor and time: the reading, its unit, and what it is of.
VALUE_KEYS = ("value", "state", "reading", "val", "mean", "measurementvalue", "v")
UNIT_KEYS = ("unit", "units", "unitofmeasurement", "u")
SERIES_KEYS = _words(
    "entityid statisticid field measurement sensor sensorname sensortype name metric type",
    "valuetype parameter variable quantity channel series topic feed key location host id",
    "item tag entity friendlyname measure signal",
    *DEVICE_KEYS,
)

# What a name with an axis measures. Of several such words, the first kind listed here counts.
MOTION_WORDS = {
    "gravity": _words("gravity grav"),
    "linear": _words("linear lin user free dynamic"),  # acceleration with gravity taken out
    "gyro": _words("gyroscope gyro gyr angular rotationrate"),
    "acceleration": _words("accelerometer acceleration accel acce acc accl gforce"),
}
MOTION_LETTERS = {  # as in `ax`
    **dict.fromkeys(("a", "ac", "gf"), "acceleration"),
    **dict.fromkeys(("g", "gy", "w"), "gyro"),
}
# Before `gravity`, these make it acceleration with gravity, or without it.
GRAVITY_PREFIXES = {
    **dict.fromkeys(("including", "incl", "inc", "with", "plus"), "acceleration"),
    **dict.fromkeys(("excluding", "excl", "without", "no", "minus"), "linear"),
}
MOTION_FILLERS = _words("axis total motion rotation rate velocity")
IN_G = re.compile(r"^gf|gforce|^msaccelerometer|^accelerometeracceleration")  # apps' own habits
OTHER_VECTORS = _words(
    "magnetometer magnetic magn mag compass orientation euler quaternion angle attitude",
    "position pos color colour bias jerk",
)

# Words beside a name. These say nothing against the reading, wherever they stand.
NEUTRAL = _words(
    "sensor value val v state level reading measurement concentration mean avg average",
    "median last in air ambient indoor inside room office bedroom kitchen living lounge hall",
    "bathroom study lab classroom meeting",
)
PART_NUMBER = re.compile(r"[a-z]{3,4}\d{2,}[a-z]?|[a-z]{2}\d{4}|ds18[bs]20|sht|dht|bme|\d+")
# Of two readings of one channel, these say which to use.
BETTER = _words("corrected compensated calibrated cal")
WORSE = re.compile(r"raw|uncalibrated|uncorrected|co2|scd\d+|bmp\d+|bme68\d|dps\d+|pms\w*")
AIR_THERMOMETER = re.compile(
    r"air|ambient|(sht|aht|dht|hdc|htu|am2|si70|sen[56]|bme2|ds18|mcp98|tmp1)\w*"
)
SECOND_DEVICE = _words("wristmotion watch headphone")  # which a phone app records beside the phone
# Right before the name, these make it another quantity.
OTHER_QUANTITY = _words("abs absolute apparent color colour e equivalent setpoint target threshold")
# These make it a reading of something else than the room or the wearer, or not a current one.
ELSEWHERE = _words(
    "outdoor outside weather forecast soil water pool aquarium fridge freezer oven boiler supply",
    "exhaust motor engine bearing oil skin body wrist object min max minimum maximum std stddev",
    "resting battery board chip core cpu gpu die disk heatsink internal mcu pcb processor soc",
    "gateway dew dewpoint feels wet",
)
WRAPPERS = _words("object body")  # as the JSON key above a name, these mean nothing
# Parts that report their own temperature. They count only right before the word: a node may be
# named `esp32 office`.
SELF_HEATING = re.compile(
    r"(?:^| )(esp\w*( [sc]\d)?|rp2\d+|pico|device|system|sys|module|switch|cover|relay|plug|"
    r"energy|inverter|rtc|imu|acc|accel|accelerometer|gyro|gyroscope|mpu\d*|"
    r"(icm|lsm|lis|bmi|bno|adxl|qm[ic]|ina)\d\w*|ds323\d|mhz?|(mh)?z1[469][a-e]?|s8|senseair)$"
)
# A part that also gives these is a motion sensor or a relay, and feels its own heat.
SELF_HEATING_KEYS = re.compile(r"acc|gyr|a[xyz]$|a?power$|energy|aenergy")

FLAGS = {
    **dict.fromkeys(("true", "on", "yes", "charging", "full", "worn", "detected"), 1.0),
    **dict.fromkeys(
        ("false", "off", "no", "unplugged", "discharging", "not charging", "clear"), 0.0
    ),
}

Convert = Callable[[Array], Array]

_MILE_M = 1609.344


def _times(factor: float) -> Convert:
    return lambda values: values * factor


def _over(divisor: float) -> Convert:
    return lambda values: values / divisor


def _pace(metres: float, seconds: float) -> Convert:
    # Watches write a pace of zero for standing still.
    return lambda pace: (pace != 0) * metres / (pace * seconds + (pace == 0))


_SAME = _times(1.0)
_ACCELERATION = {
    "m/s2 ms2 ms-2 mps2 m/s/s m/sec2": _SAME,
    "g gs gforce": _times(GRAVITY),
    "mg millig": _times(GRAVITY / 1000),
    "cm/s2": _over(100),
    "ft/s2": _times(0.3048),
}
_ROTATION = {
    "rad/s rad/sec rads-1 radians/s": _SAME,
    "dps /s /sec": _times(math.pi / 180),  # `_spelling` leaves `/s` of `deg/s` and `°/s`
    "mdps": _times(math.pi / 180_000),
}
_LENGTH = {
    "m meter meters metre metres": _SAME,
    "cm": _over(100),
    "mm": _over(1000),
    "km": _times(1000),
    "ft feet": _times(0.3048),
}
_PACE = {
    "min/km /km": _pace(1000, 60),
    "min/mi min/mile /mi": _pace(_MILE_M, 60),
    "s/km sec/km": _pace(1000, 1),
}

# Each key lists one unit's spellings, the usual one first.
_UNITS: dict[str, dict[str, Convert]] = {
    "t": {
        "s sec secs second seconds": _SAME,
        "ms msec millis milliseconds": _over(1e3),
        "us usec micros microseconds": _over(1e6),
        "ns nanos nanoseconds": _over(1e9),
        "min mins minutes": _times(60),
        "h hr hours": _times(3600),
        "excel": lambda days: ((days - 25569) * 86400).round(3),
    },
    **dict.fromkeys(AXES, _ACCELERATION),
    **dict.fromkeys(GYRO_AXES, _ROTATION),
    "temperature": {
        "c celsius cel": _SAME,
        "f fahrenheit": lambda values: (values - 32) / 1.8,
        "k kelvin": lambda values: values - 273.15,
    },
    "humidity": {"% %rh rh% rh percent pct /100": _SAME, "fraction 0-1 /": _times(100)},
    "light": {"lux lx": _SAME, "klux klx": _times(1000), "fc footcandles": _times(10.76391)},
    "co2": {"ppm ppmv": _SAME, "ppb": _over(1000), "% vol%": _times(10_000)},
    "motion": {"count": np.sign},  # of detections since the last report
    "cadence": {
        "spm steps/min steps/minute 1/min": _SAME,
        "rpm strides/min": _times(2),
        "hz 1/s": _times(60),
    },
    "stride": _LENGTH,
    "speed": {
        "m/s mps ms ms-1 m/sec": _SAME,
        "km/h kmh kph kmph km/hr": _over(3.6),
        "mph mi/h": _times(_MILE_M / 3600),
        "mm/s": _over(1000),
        **_PACE,
    },
    "heart_rate": {"bpm 1/min /min beat/min beats/min count/min": _SAME},
    "altitude": _LENGTH,
    "battery": {"% percent pct %el /100": _SAME, "fraction 0-1 /": _times(100)},
}
_SPELLINGS = {
    channel: {word: convert for words, convert in units.items() for word in words.split()}
    for channel, units in _UNITS.items()
}


def conversion(channel: str, unit: str) -> Convert | None:
    """What brings values in `unit` to the channel's standard unit. None if it has no such unit."""
    return _SPELLINGS.get(channel, {}).get(_spelling(unit))


def unit_in_words(channel: str, words: list[str]) -> str:
    """The unit that words such as `km`, `per`, `h` spell, or ""."""
    spelled = ("/".join(word for word in words if word != "per"), "".join(words))
    return next((unit for unit in spelled if conversion(channel, unit)), "")


def unit_names(channel: str) -> str:
    return ", ".join(words.split()[0] for words in _UNITS.get(channel, ())) or "no unit"


def is_unit(text: str) -> bool:
    return any(_spelling(text) in spellings for spellings in _SPELLINGS.values())


def is_pace(unit: str) -> bool:
    return conversion("speed", unit) in _PACE.values()


def _spelling(unit: str) -> str:
    # U+FFFD is what remains of ², µ or ° in a file that isn't UTF-8.
    unit = unicodedata.normalize("NFKC", unit.replace("º", "")).lower().replace("−", "-")
    unit = re.sub(r"[\ufffdμ](?=s)", "u", re.sub(r"(?<=/s)\ufffd", "2", unit))
    return re.sub(r"[\s_^*°'\ufffd]|deg(?:rees?)?", "", unit)

import pytest

from sensegate.formats.meanings import Match, channel_named, recognise

NAMES = {
    "temperature": "Living Room SCD41 Temperature|co2_sensor_temperature|temp1|T (°C)|TEMP °C|"
    "sensor.esp32_office_temperature|Temperature (SHT31)|temperature.mean|ambientTemp",
    "humidity": "humidity_sht31|RH|sensor.temperature_humidity_sensor_3f2a_humidity|humidityPct",
    "light": "ambient_light|sensor.hue_motion_light_level|Light_Value|lx",
    "co2": "mh-z19_co2_value|S5_CO2|Carbon dioxide(ppm)|sensor.co2_office|CO₂",
    "x": "x|ax|AcX|gFx|GFX|x_acc|acc1_x|Accel-X (g)|ACCELEROMETER X (m/s²)|Shimmer_Accel_LN_X_CAL",
    "gx": "gx|GyX|wx|rotationRate.x|gyroX(rad/s)|x-axis (deg/s)|angular_velocity_x",
    "battery": "battery|batteryLevel|BatteryPercentage|sensor.office_co2_battery",
}
LOOKALIKES = (
    "co2_monitor_uptime|co2_pm25|ccs811_eco2_value|eCO2|internal_temperature|esp_temperature|"
    "esp32_c3_temperature|mh-z19_temperature|mpu6050_temperature|dew_point_temperature|"
    "color_temp|temperature_offset|absolute_humidity|HumidityRatio|max_heart_rate|battery_v"
)
OTHERS = "fan_speed|pos_x|Bx|mag_x|max|index|day|daylight|attempt|template|wifi_signal"


@pytest.mark.parametrize("channel", NAMES)
def test_names_of_a_channel(channel):
    found = {name: channel_named(name) for name in NAMES[channel].split("|")}
    assert {name: it and it.channel for name, it in found.items()} == dict.fromkeys(found, channel)


@pytest.mark.parametrize("name", LOOKALIKES.split("|"))
def test_a_lookalike_is_noticed_and_not_read(name):
    assert (recognise(name).match, channel_named(name)) == (Match.DOUBTFUL, None)


def test_other_names_are_no_channel():
    assert [name for name in OTHERS.split("|") if recognise(name)] == []


@pytest.mark.parametrize(
    ("name", "context", "channel"),
    [
        ("x", "Gyroscope", "gx"),
        ("x", "Gravity", "gravity x"),
        ("x", "Linear Acceleration", "linear x"),
        ("x", "user_01_acc", "x"),
        ("acc_x", "acc_gyro_mag", "x"),
        ("x", "Magnetometer", None),
        ("gx (m/s2)", "", "gravity x"),
        ("value", "office temperature", "temperature"),
        ("t", "temperature", "t"),
    ],
)
def test_what_is_around_a_name_counts(name, context, channel):
    meaning = recognise(name, context)
    assert (meaning and meaning.channel) == channel

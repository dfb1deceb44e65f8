// An alarm on an M5StickC Plus or Plus2: from its accelerometer, through the model, to MQTT.
// It needs the libraries M5Unified and MQTT (by Joël Gähwiler). It has not been run on a board.
//
// Press the large button to answer "Are you OK?". Hold it for 2 s to call for help.

#include <M5Unified.h>
#include <MQTT.h>
#include <WiFi.h>
#include <esp_timer.h>
#include <sensegate_model_sender.h>

#define WIFI_NAME "your network"
#define WIFI_PASSWORD "its password"
#define BROKER "sensegate.local"
#define BROKER_PORT 1883  // `sensegate init` prints its own
#define DEVICE "w1"  // also its login at the broker
#define BROKER_PASSWORD "its password"
#define TOPIC(branch) "sensegate/" branch "/fall/" DEVICE

struct Sample {
  int64_t t_us;
  float xyz[3];
};

enum Press { NO_PRESS, CLICK, HOLD };

static sensegate_model_sender sender;
static WiFiClient network;
static MQTTClient mqtt(32768, 256);  // to read a state with many incidents, and to write
static QueueHandle_t samples;
static volatile Press pressed = NO_PRESS;
static volatile int battery = -1;
static bool gatewayOnline, sosWaiting;
static uint32_t sosMs, connectMs, batteryMs, beepMs;

// All that uses the I2C bus or the button is in a task of its own, which the network can't delay.
static void sense(void *) {
  TickType_t wake = xTaskGetTickCount();
  for (uint32_t count = 0;; count++) {
    vTaskDelayUntil(&wake, pdMS_TO_TICKS(20));
    if (M5.Imu.update()) {  // M5Unified sets a range of 8 g
      const auto g = M5.Imu.getImuData().accel;
      const Sample sample = {esp_timer_get_time(), {g.x * 9.80665f, g.y * 9.80665f, g.z * 9.80665f}};
      xQueueSend(samples, &sample, 0);
    }
    M5.update();
    if (M5.BtnA.wasHold()) pressed = HOLD;
    // A longer press may be a call for help that was let go too soon.
    if (M5.BtnA.wasClicked() && !M5.BtnA.wasReleaseFor(1000) && pressed == NO_PRESS) pressed = CLICK;
    if (count % 3000 == 0) battery = M5.Power.getBatteryLevel();
  }
}

static void received(MQTTClient *, char topic[], char bytes[], int length) {
  if (strcmp(topic, TOPIC("state")) == 0) {
    sensegate_model_sender_state(&sender, bytes, length);
  } else {
    gatewayOnline = length == 6 && memcmp(bytes, "online", 6) == 0;
  }
}

static void stayConnected() {
  if (mqtt.loop()) return;
  gatewayOnline = false;
  sensegate_model_sender_state(&sender, "", 0);
  if (WiFi.status() != WL_CONNECTED || millis() - connectMs < 2000) return;
  if (mqtt.connect(DEVICE, DEVICE, BROKER_PASSWORD)) {
    mqtt.subscribe(TOPIC("state"), 1);
    mqtt.subscribe("sensegate/status", 1);
  }
  connectMs = millis();
}

// At QoS 1 this waits for the broker's acknowledgement.
static bool publish(const char *topic, const char *payload, size_t size) {
  return mqtt.connected() && mqtt.publish(topic, payload, (int)size, false, 1);
}

static void answer() {
  const Press press = pressed;
  if (press != NO_PRESS) pressed = NO_PRESS;
  if (press == HOLD) {
    sosWaiting = true;
    sosMs = millis();
  }
  if (sosWaiting) sosWaiting = !publish(TOPIC("command"), "sos", 3);
  // A second press just after calling is a plea, not "I'm OK".
  if (press == CLICK && sender.prompt.answer_to[0] && millis() - sosMs > 10000) {
    char ok[96];
    const char *form = "{\"command\":\"ok\",\"id\":\"%s\",\"by\":\"the watch\"}";
    publish(TOPIC("command"), ok, snprintf(ok, sizeof ok, form, sender.prompt.answer_to));
  }
}

static void sendWaiting() {
  uint8_t message[SENSEGATE_MODEL_MESSAGE_BYTES];
  const size_t size = sensegate_model_sender_next(&sender, message);
  if (size && publish(TOPIC("in"), (const char *)message, size)) {
    sensegate_model_sender_sent(&sender);
  }
  if (battery >= 0 && millis() - batteryMs > 300000) {
    char json[32];
    publish(TOPIC("in"), json, snprintf(json, sizeof json, "{\"battery\":%d}", battery));
    batteryMs = millis();
  }
}

static void show() {
  static const char *shown;
  const char *text = !gatewayOnline          ? "NOT WATCHED"
                     : sender.prompt.calling ? "Calling help"
                     : sender.prompt.asking  ? "Are you OK?"
                                             : "Hold for help";
  if (text != shown) {
    shown = text;
    M5.Display.fillScreen(TFT_BLACK);
    M5.Display.drawString(text, 4, 50);
  }
  if (sender.prompt.asking && sender.prompt.stream && millis() - beepMs > 3000) {
    beepMs = millis();
    M5.Speaker.tone(3000, 300);
  }
}

void setup() {
  M5.begin();
  M5.Display.setRotation(1);
  M5.Display.setTextSize(3);
  M5.BtnA.setHoldThresh(2000);
  WiFi.begin(WIFI_NAME, WIFI_PASSWORD);
  mqtt.begin(BROKER, BROKER_PORT, network);
  mqtt.onMessageAdvanced(received);
  sensegate_model_sender_start(&sender);
  samples = xQueueCreate(1000, sizeof(Sample));  // 20 s, while a connection is being made
  xTaskCreate(sense, "sense", 4096, nullptr, 2, nullptr);
}

void loop() {
  Sample sample;
  while (xQueueReceive(samples, &sample, pdMS_TO_TICKS(5))) {
    sensegate_model_sender_push(&sender, sample.t_us, sample.xyz);
  }
  stayConnected();
  answer();
  sendWaiting();
  show();
}

// Declarations of what the example uses from the ESP32 core, M5Unified and MQTT. Nothing is defined.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef uint32_t TickType_t;
typedef struct Queue *QueueHandle_t;
#define pdMS_TO_TICKS(ms) (ms)
TickType_t xTaskGetTickCount();
void vTaskDelayUntil(TickType_t *, TickType_t);
int xTaskCreate(void (*)(void *), const char *, uint32_t, void *, unsigned, void **);
QueueHandle_t xQueueCreate(unsigned, unsigned);
int xQueueSend(QueueHandle_t, const void *, TickType_t);
int xQueueReceive(QueueHandle_t, void *, TickType_t);
int64_t esp_timer_get_time();
unsigned long millis();

enum { WL_CONNECTED = 3, TFT_BLACK = 0 };
struct WiFiClient {};
extern struct WiFiClass {
  int begin(const char *, const char *);
  int status();
} WiFi;

struct MQTTClient {
  MQTTClient(int readBufSize, int writeBufSize);
  void begin(const char[], int, WiFiClient &);
  void onMessageAdvanced(void (*)(MQTTClient *, char[], char[], int));
  bool connect(const char[], const char[], const char[]);
  bool publish(const char[], const char[], int length, bool retained, int qos);
  bool subscribe(const char[], int qos);
  bool loop();
  bool connected();
};

extern struct M5Unified {
  void begin();
  void update();
  struct {
    struct Data {
      struct { float x, y, z; } accel;
    };
    int update();
    const Data &getImuData();
  } Imu;
  struct {
    bool wasHold() const;
    bool wasClicked() const;
    bool wasReleaseFor(uint32_t ms) const;
    void setHoldThresh(uint32_t);
  } BtnA;
  struct { int32_t getBatteryLevel(); } Power;
  struct { bool tone(float, uint32_t); } Speaker;
  struct {
    void setRotation(uint8_t);
    void setTextSize(float);
    void fillScreen(int);
    size_t drawString(const char *, int32_t, int32_t);
  } Display;
} M5;

# The same for every worker, beside the NATS config in this folder. Copy it to /etc/sensegate/.
fleet:
  partitions: 8   # as in nats.conf's mappings
  nodes:
    - host: n1.example.net
    - host: n2.example.net
    - host: n3.example.net
mqtt:
  username: sensegate
  password_env: SENSEGATE_MQTT_PASSWORD
metrics: {port: 9464}   # sensegate-worker@1 serves on 9465, and so on
pipelines:
  fall: {model: fall}
  occupancy: {model: occupancy}

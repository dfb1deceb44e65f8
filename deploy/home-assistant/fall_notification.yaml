blueprint:
  name: sensegate fall notification
  description: >-
    Asks the wearer about each alarm, and alerts the carers again and again while help is needed.
    Also says when the sensor or the gateway stops working.
  domain: automation
  homeassistant:
    min_version: 2024.11.0
  input:
    help:
      name: Needs help sensor
      selector:
        entity:
          filter: {integration: mqtt, domain: binary_sensor, device_class: safety}
    problem:
      name: Problem sensor
      selector:
        entity:
          filter: {integration: mqtt, domain: binary_sensor, device_class: problem}
    notify:
      name: The carers' notify action
      description: Such as notify.mobile_app_my_phone, or a group of phones.
      selector:
        text:
    ask:
      name: The wearer's notify action
      description: Leave it empty if the wearer has no phone.
      default: ""
      selector:
        text:
    problem_after:
      name: Report a problem after
      default: {minutes: 5}
      selector:
        duration:

# A push can take ten seconds to fail, and must not hold up an answer.
mode: parallel
max: 50

triggers:
  # The retained state, not the event: Home Assistant misses events while it is down.
  - {id: change, trigger: state, entity_id: !input help}
  - {id: start, trigger: homeassistant, event: start}
  # The app's notifier only logs a push that fails, so a call for help repeats until answered.
  - {id: minute, trigger: time_pattern, minutes: "/1"}
  - {id: answer, trigger: event, event_type: mobile_app_notification_action}
  - {id: problem, trigger: state, entity_id: !input problem, to: "on", for: !input problem_after}
  - id: problem
    trigger: state
    entity_id: !input problem
    to: unavailable
    for: !input problem_after
  - {id: problem, trigger: state, entity_id: !input problem, attribute: unwatched, to: true}
  - id: problem
    trigger: state
    entity_id: !input problem
    attribute: put_down
    from: true
    to: false
    for: !input problem_after
  - {id: reminder, trigger: time_pattern, hours: "/4"}
  - {id: battery, trigger: state, entity_id: !input problem, attribute: battery_low, to: true}

variables:
  help: !input help
  problem: !input problem
  carers: !input notify
  ask: !input ask
  wearer: "{{ device_attr(help, 'name_by_user') or device_attr(help, 'name') }}"
  incidents: >-
    {{ (trigger.to_state.attributes.get('incidents') if trigger.id == 'change' and trigger.to_state
    else state_attr(help, 'incidents')) or [] }}
  before: >-
    {{ trigger.from_state.attributes.get('incidents', [])
    if trigger.id == 'change' and trigger.from_state else [] }}
  news: "{{ [] if trigger.id == 'minute' else incidents | reject('in', before) | list }}"

conditions:
  - "{{ trigger.id != 'minute' or is_state(help, 'on') }}"

actions:
  - choose:
      - conditions: "{{ trigger.id in ['change', 'start', 'minute'] }}"
        sequence:
          - alias: Alert the carers. Slower after ten minutes, since pushes have a daily limit
            repeat:
              for_each: >-
                {{ (incidents if trigger.id == 'minute' else news)
                | selectattr('stage', 'eq', 'needs_help') | list }}
              sequence:
                - if: >-
                    {{ trigger.id != 'minute' or now().minute % 5 == 0
                    or now().timestamp() - repeat.item.t < 600 }}
                  then:
                    - action: "{{ carers }}"
                      continue_on_error: true
                      data:
                        title: "{{ 'TEST: ' if repeat.item.test else '' }}{{ wearer }} needs help"
                        message: >-
                          {{ repeat.item.event_type | replace('_', ' ') | capitalize }} at
                          {{ repeat.item.t | timestamp_custom('%H:%M') }}:
                          {{ {'down': 'not up, and no answer', 'unresponsive': 'not moving',
                          'silent': 'the device went silent', 'sos': 'asked for help',
                          'confirmed': 'confirmed as real'}.get(repeat.item.reason, 'no answer') }}
                        data:
                          tag: "sensegate-{{ repeat.item.id }}"
                          ttl: 0
                          priority: high
                          channel: alarm_stream
                          push: {interruption-level: critical}
                          actions:
                            - title: I'm on it
                              action: "{{ help }} acknowledge {{ repeat.item.answer_to }}"
                            - title: False alarm
                              action: "{{ help }} false_alarm {{ repeat.item.answer_to }}"

          - alias: Ask the wearer, and again once help is called, since the old button is stale
            repeat:
              for_each: "{{ news | rejectattr('stage', 'eq', 'waiting') | list if ask else [] }}"
              sequence:
                - action: "{{ ask }}"
                  continue_on_error: true
                  data:
                    title: "{{ 'TEST: ' if repeat.item.test else '' }}Are you OK?"
                    message: >-
                      {{ 'Help is being called.' if repeat.item.stage == 'needs_help'
                      else 'Without an answer, your carers will be told.' }}
                    data:
                      tag: "sensegate-{{ repeat.item.id }}"
                      ttl: 0
                      priority: high
                      push: {interruption-level: time-sensitive}
                      actions:
                        - title: I'm OK
                          action: "{{ help }} ok {{ repeat.item.answer_to }}"
                        - title: I need help
                          action: >-
                            {{ help }} {{ 'confirmed' if repeat.item.test else 'sos' }}
                            {{ repeat.item.answer_to }}

          - alias: Leave the carers a quiet note of the newest alarm that called for no help
            repeat:
              for_each: "{{ (news | selectattr('stage', 'eq', 'waiting') | list)[-1:] }}"
              sequence:
                - action: "{{ carers }}"
                  continue_on_error: true
                  data:
                    title: "{{ wearer }} had an alarm"
                    message: >-
                      At {{ repeat.item.t | timestamp_custom('%H:%M') }}. It wants an answer,
                      but no help was called.
                    data:
                      tag: "sensegate-{{ repeat.item.id }}"
                      channel: sensegate notes
                      importance: low
                      push: {interruption-level: passive}
                      actions:
                        - title: Seen
                          action: "{{ help }} acknowledge {{ repeat.item.answer_to }}"
                        - title: False alarm
                          action: "{{ help }} false_alarm {{ repeat.item.answer_to }}"

          - alias: Withdraw what has been answered
            repeat:
              for_each: >-
                {{ before | rejectattr('id', 'in', incidents | map(attribute='id') | list) | list
                if state_attr(help, 'incidents') is not none else [] }}
              sequence:
                - variables: {tag: "sensegate-{{ repeat.item.id }}"}
                - repeat:
                    for_each: "{{ [carers, ask] | select | list }}"
                    sequence:
                      - action: "{{ repeat.item }}"
                        continue_on_error: true
                        data: {message: clear_notification, data: {tag: "{{ tag }}"}}

      # An answer names its event, so that an old notification can't clear anything newer.
      - conditions: >-
          {{ trigger.id == 'answer'
          and (trigger.event.data.get('action') | string).startswith(help ~ ' ') }}
        sequence:
          - action: mqtt.publish
            data:
              topic: "{{ state_attr(help, 'command_topic') }}"
              qos: 1
              payload: >-
                {% set words = trigger.event.data.action.split() %}
                {% set user = trigger.event.context.user_id or 'nobody' %}
                {% set by = states.person | selectattr('attributes.user_id', 'defined')
                | selectattr('attributes.user_id', 'eq', user) | map(attribute='name') | list %}
                {{ {'command': words[1], 'id': words[2],
                'by': (by + ['Home Assistant'])[0][:100]} | to_json }}

      # A watch on its charger is no emergency, until the wearer has been unwatched for hours.
      - conditions: >-
          {{ trigger.id in ['problem', 'reminder'] and not is_state(problem, 'off')
          and (state_attr(problem, 'unwatched') or not state_attr(problem, 'put_down')) }}
        sequence:
          - action: "{{ carers }}"
            data:
              title: Falls may go unnoticed
              message: >-
                {{ wearer }}: {{ 'the gateway is offline' if is_state(problem, 'unavailable')
                else 'the device has not been worn for hours' if state_attr(problem, 'put_down')
                else state_attr(problem, 'cause') or 'the sensor is silent' }}
              data: {tag: "{{ problem }}"}

      - conditions: "{{ trigger.id == 'battery' }}"
        sequence:
          - action: "{{ carers }}"
            data: {title: "{{ wearer }} needs charging", message: Its battery is low.}

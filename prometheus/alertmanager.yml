# An example to start from:
#   alertmanager --config.file=prometheus/alertmanager.yml --storage.path=data/alertmanager --web.listen-address=127.0.0.1:9093 --cluster.listen-address=
# It notifies nobody until the receivers have your pager's and your chat's settings.
route:
  receiver: operators
  # One message for all that is wrong with a node.
  group_by: [instance]
  group_wait: 1m
  repeat_interval: 12h
  routes:
    - matchers: ['severity="info"']
      receiver: nobody
    # The hub reports every run, so these are grouped by whose they are.
    - matchers: ['audience="user"', 'run=~".+"']
      receiver: users
      group_by: [run]
    - matchers: ['audience="user"']
      receiver: users
      group_by: [instance, job_id, owner]
    # A file server that hangs does so on every node.
    - matchers: ['alertname="MountHung"']
      receiver: pager
      group_by: [part]
    - matchers: ['severity="critical"']
      receiver: pager

inhibit_rules:
  # These follow from a GPU that is broken.
  - source_matchers: ['fault=~"gpu_lost|gpu_xid_hardware"']
    target_matchers: ['alertname=~"GpuNvlinksDown|GpuLikelyHung"']
    equal: [instance]

receivers:
  - name: pager
    # pagerduty_configs:
    #   - routing_key_file: /etc/alertmanager/pagerduty.key
  - name: operators
    # slack_configs:
    #   - {api_url_file: /etc/alertmanager/slack.url, channel: "#cluster", send_resolved: true}
  - name: users
    # slack_configs:
    #   - {api_url_file: /etc/alertmanager/slack.url, channel: "#training"}
  - name: nobody

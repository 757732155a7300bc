# Samples are a minute apart. Run r has a participant on each node, named like the node.
rule_files: [../rules/why.yml]

tests:
  - name: gpu_thermal
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="peer",hostname="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="peer",machine="peer",nodename="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_gpus_seen{instance="peer"}', values: 1x10}
      - {series: 'swarmscope_gpus_throttled_seconds_total{instance="peer",reason="thermal"}', values: 0x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="time",hostname="time",host="time"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="time",machine="time",nodename="time",host="time"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="time"}', values: 5x10}
      - {series: 'swarmscope_gpus_seen{instance="time"}', values: 1x10}
      - {series: 'swarmscope_gpus_throttled_seconds_total{instance="time",reason="thermal"}', values: 0+30x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="flag",hostname="flag",host="flag"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="flag",machine="flag",nodename="flag",host="flag"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="flag"}', values: 5x10}
      - {series: 'swarmscope_gpus_seen{instance="flag"}', values: 1x10}
      - {series: 'swarmscope_gpus_throttled{instance="flag",reason="thermal"}', values: 1x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="time",cause="gpu_thermal"}', value: 1}
          - {labels: '{participant="flag",cause="gpu_thermal"}', value: 1}

  - name: gpu_power_cap
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="peer",hostname="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="peer",machine="peer",nodename="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_gpus_seen{instance="peer"}', values: 1x10}
      - {series: 'swarmscope_gpus_throttled_seconds_total{instance="peer",reason="power"}', values: 0+12x10}
      - {series: 'swarmscope_gpus_lowest_power_limit_watts{instance="peer",name="H100"}', values: 700x10}
      - {series: 'swarmscope_gpus_throttled{instance="peer",reason="power"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="time",hostname="time",host="time"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="time",machine="time",nodename="time",host="time"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="time"}', values: 5x10}
      - {series: 'swarmscope_gpus_seen{instance="time"}', values: 1x10}
      - {series: 'swarmscope_gpus_throttled_seconds_total{instance="time",reason="power"}', values: 0+54x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="limit",hostname="limit",host="limit"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="limit",machine="limit",nodename="limit",host="limit"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="limit"}', values: 5x10}
      - {series: 'swarmscope_gpus_seen{instance="limit"}', values: 1x10}
      - {series: 'swarmscope_gpus_lowest_power_limit_watts{instance="limit",name="H100"}', values: 300x10}
      - {series: 'swarmscope_gpus_throttled{instance="limit",reason="power"}', values: 1x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="time",cause="gpu_power_cap"}', value: 1}
          - {labels: '{participant="limit",cause="gpu_power_cap"}', value: 1}

  - name: gpu_errors
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="peer",hostname="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="peer",machine="peer",nodename="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_gpus_seen{instance="peer"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="xid",hostname="xid",host="xid"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="xid",machine="xid",nodename="xid",host="xid"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="xid"}', values: 5x10}
      - {series: 'swarmscope_gpus_seen{instance="xid"}', values: 1x10}
      - {series: 'swarmscope_gpu_xid_last_timestamp_seconds{instance="xid",xid="48"}', values: 0x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="lost",hostname="lost",host="lost"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="lost",machine="lost",nodename="lost",host="lost"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="lost"}', values: 5x10}
      - {series: 'swarmscope_gpus_seen{instance="lost"}', values: 1x10}
      - {series: 'swarmscope_gpus_working{instance="lost"}', values: 0x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="ecc",hostname="ecc",host="ecc"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="ecc",machine="ecc",nodename="ecc",host="ecc"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="ecc"}', values: 5x10}
      - {series: 'swarmscope_gpus_seen{instance="ecc"}', values: 1x10}
      - {series: 'swarmscope_gpus_last_error_timestamp_seconds{instance="ecc"}', values: 0+60x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="long_ago",hostname="long_ago",host="long_ago"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="long_ago",machine="long_ago",nodename="long_ago",host="long_ago"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="long_ago"}', values: 5x10}
      - {series: 'swarmscope_gpus_seen{instance="long_ago"}', values: 1x10}
      - {series: 'swarmscope_gpus_last_error_timestamp_seconds{instance="long_ago"}', values: -900x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="xid",cause="gpu_errors"}', value: 1}
          - {labels: '{participant="lost",cause="gpu_errors"}', value: 1}
          - {labels: '{participant="ecc",cause="gpu_errors"}', value: 1}
          - {labels: '{participant="long_ago",cause="unexplained"}', value: 1}

  - name: gpu_shared
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="peer",hostname="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="peer",machine="peer",nodename="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_gpus_seen{instance="peer"}', values: 1x10}
      - {series: 'swarmscope_gpus_most_processes{instance="peer"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="two",hostname="two",host="two"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="two",machine="two",nodename="two",host="two"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="two"}', values: 5x10}
      - {series: 'swarmscope_gpus_seen{instance="two"}', values: 1x10}
      - {series: 'swarmscope_gpus_most_processes{instance="two"}', values: 2x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="two",cause="gpu_shared"}', value: 1}

  - name: cpu_pressure
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="peer",hostname="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="peer",machine="peer",nodename="peer",host="peer"}', values: 1x10}
      - {series: 'node_uname_info{instance="peer"}', values: 1x10}
      - {series: 'node_pressure_cpu_waiting_seconds_total{instance="peer"}', values: 0+1x10}
      - {series: 'node_load1{instance="peer"}', values: 1x10}
      - {series: 'swarmscope_machine_cpus{instance="peer",machine="peer"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="waiting",hostname="waiting",host="waiting"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="waiting",machine="waiting",nodename="waiting",host="waiting"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="waiting"}', values: 5x10}
      - {series: 'node_uname_info{instance="waiting"}', values: 1x10}
      - {series: 'node_pressure_cpu_waiting_seconds_total{instance="waiting"}', values: 0+30x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="load",hostname="load",host="load"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="load",machine="load",nodename="load",host="load"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="load"}', values: 5x10}
      - {series: 'node_uname_info{instance="load"}', values: 1x10}
      - {series: 'node_load1{instance="load"}', values: 3x10}
      - {series: 'swarmscope_machine_cpus{instance="load",machine="load"}', values: 1x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="waiting",cause="cpu_pressure"}', value: 1}
          - {labels: '{participant="load",cause="cpu_pressure"}', value: 1}

  - name: memory_pressure
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="peer",hostname="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="peer",machine="peer",nodename="peer",host="peer"}', values: 1x10}
      - {series: 'node_uname_info{instance="peer"}', values: 1x10}
      - {series: 'node_pressure_memory_waiting_seconds_total{instance="peer"}', values: 0x10}
      - {series: 'node_vmstat_pswpin{instance="peer"}', values: 0x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="waiting",hostname="waiting",host="waiting"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="waiting",machine="waiting",nodename="waiting",host="waiting"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="waiting"}', values: 5x10}
      - {series: 'node_uname_info{instance="waiting"}', values: 1x10}
      - {series: 'node_pressure_memory_waiting_seconds_total{instance="waiting"}', values: 0+20x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="swap",hostname="swap",host="swap"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="swap",machine="swap",nodename="swap",host="swap"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="swap"}', values: 5x10}
      - {series: 'node_uname_info{instance="swap"}', values: 1x10}
      - {series: 'node_vmstat_pswpin{instance="swap"}', values: 0+60000x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="waiting",cause="memory_pressure"}', value: 1}
          - {labels: '{participant="swap",cause="memory_pressure"}', value: 1}

  - name: io_pressure
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="peer",hostname="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="peer",machine="peer",nodename="peer",host="peer"}', values: 1x10}
      - {series: 'node_uname_info{instance="peer"}', values: 1x10}
      - {series: 'node_pressure_io_waiting_seconds_total{instance="peer"}', values: 0+1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="old",hostname="old",host="old"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="old",machine="old",nodename="old",host="old"}', values: 1x10}
      - {series: 'node_uname_info{instance="old"}', values: 1x10}
      - {series: 'node_procs_blocked{instance="old"}', values: 0x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="waiting",hostname="waiting",host="waiting"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="waiting",machine="waiting",nodename="waiting",host="waiting"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="waiting"}', values: 5x10}
      - {series: 'node_uname_info{instance="waiting"}', values: 1x10}
      - {series: 'node_pressure_io_waiting_seconds_total{instance="waiting"}', values: 0+30x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="blocked",hostname="blocked",host="blocked"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="blocked",machine="blocked",nodename="blocked",host="blocked"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="blocked"}', values: 5x10}
      - {series: 'node_uname_info{instance="blocked"}', values: 1x10}
      - {series: 'node_procs_blocked{instance="blocked"}', values: 4x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="waiting",cause="io_pressure"}', value: 1}
          - {labels: '{participant="blocked",cause="io_pressure"}', value: 1}

  - name: network
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="peer",hostname="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="peer",machine="peer",nodename="peer",host="peer"}', values: 1x10}
      - {series: 'node_uname_info{instance="peer"}', values: 1x10}
      - {series: 'node_network_receive_errs_total{instance="peer"}', values: 0x10}
      - {series: 'node_network_transmit_errs_total{instance="peer"}', values: 0x10}
      - {series: 'node_network_receive_drop_total{instance="peer"}', values: 0+2x10}
      - {series: 'node_network_transmit_drop_total{instance="peer"}', values: 0x10}
      - {series: 'node_infiniband_port_errors_received_total{instance="peer"}', values: 0x10}
      - {series: 'swarmscope_host_tcp_sent_segments_total{instance="peer"}', values: 0+60000x10}
      - {series: 'swarmscope_host_tcp_retransmitted_segments_total{instance="peer"}', values: 0+6x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="errors",hostname="errors",host="errors"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="errors",machine="errors",nodename="errors",host="errors"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="errors"}', values: 5x10}
      - {series: 'node_uname_info{instance="errors"}', values: 1x10}
      - {series: 'node_network_receive_errs_total{instance="errors"}', values: 0+600x10}
      - {series: 'node_network_transmit_errs_total{instance="errors"}', values: 0x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="drops",hostname="drops",host="drops"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="drops",machine="drops",nodename="drops",host="drops"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="drops"}', values: 5x10}
      - {series: 'node_uname_info{instance="drops"}', values: 1x10}
      - {series: 'node_network_receive_drop_total{instance="drops"}', values: 0+600x10}
      - {series: 'node_network_transmit_drop_total{instance="drops"}', values: 0x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="ib",hostname="ib",host="ib"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="ib",machine="ib",nodename="ib",host="ib"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="ib"}', values: 5x10}
      - {series: 'node_uname_info{instance="ib"}', values: 1x10}
      - {series: 'node_infiniband_port_errors_received_total{instance="ib"}', values: 0+600x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="resent",hostname="resent",host="resent"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="resent",machine="resent",nodename="resent",host="resent"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="resent"}', values: 5x10}
      - {series: 'node_uname_info{instance="resent"}', values: 1x10}
      - {series: 'swarmscope_host_tcp_sent_segments_total{instance="resent"}', values: 0+60000x10}
      - {series: 'swarmscope_host_tcp_retransmitted_segments_total{instance="resent"}', values: 0+3000x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="errors",cause="network"}', value: 1}
          - {labels: '{participant="drops",cause="network"}', value: 1}
          - {labels: '{participant="ib",cause="network"}', value: 1}
          - {labels: '{participant="resent",cause="network"}', value: 1}

  - name: two causes at once, one of them from a node_exporter
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="peer",hostname="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="peer",machine="peer",nodename="peer",host="peer"}', values: 1x10}
      - {series: 'node_uname_info{instance="peer"}', values: 1x10}
      - {series: 'node_pressure_io_waiting_seconds_total{instance="peer"}', values: 0x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="slow",hostname="slow",host="slow"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="slow",machine="slow",nodename="slow",host="slow"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="slow"}', values: 5x10}
      - {series: 'swarmscope_gpus_seen{instance="slow"}', values: 1x10}
      - {series: 'swarmscope_gpus_throttled{instance="slow",reason="thermal"}', values: 1x10}
      - {series: 'node_uname_info{instance="slow:9100",nodename="slow"}', values: 1x10}
      - {series: 'node_pressure_io_waiting_seconds_total{instance="slow:9100"}', values: 0+30x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="slow",cause="gpu_thermal"}', value: 1}
          - {labels: '{participant="slow",cause="io_pressure"}', value: 1}
    alert_rule_test:
      - {alertname: Straggler, eval_time: 1m, exp_alerts: []}
      - alertname: Straggler
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, audience: user, run: r, participant: slow, hostname: slow, cause: gpu_thermal}
            exp_annotations:
              summary: slow keeps holding up run r (gpu_thermal)
              description: The cause is evidence, not proof. `swarmscope why` gives the cost and what to try.
          - exp_labels: {severity: warning, audience: user, run: r, participant: slow, hostname: slow, cause: io_pressure}
            exp_annotations:
              summary: slow keeps holding up run r (io_pressure)
              description: The cause is evidence, not proof. `swarmscope why` gives the cost and what to try.

  - name: measured causes, under the names that tell participants on one machine apart
    interval: 1m
    input_series:
      - {series: 'swarmscope_run_state{run="r",state="running"}', values: 1x30}
      - {series: 'swarmscope_machine_info{instance="vm",machine="vm",nodename="vm",host="vm"}', values: 1x30}
      - {series: 'swarmscope_participant_host_info{run="r",participant="7",hostname="vm",host="vm"}', values: 1x30}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="7"}', values: 5x30}
      - {series: 'swarmscope_run_delay_seconds{run="r",participant="7",name="partition-2",cause="upload"}', values: 0+20x30}
      - {series: 'swarmscope_run_delay_seconds{run="r",participant="8",name="8",cause="dropout"}', values: 0 90x29}
      - {series: 'swarmscope_run_delay_seconds{run="r",participant="9",name="9",cause="dropout"}', values: 0+1x30}
      - {series: 'swarmscope_run_delay_seconds{run="r",cause="queued"}', values: 0+30x30}
    alert_rule_test:
      - alertname: Straggler
        eval_time: 8m
        exp_alerts:
          - &upload
            exp_labels: {severity: warning, audience: user, run: r, participant: "7", name: partition-2, hostname: vm, cause: upload}
            exp_annotations:
              summary: partition-2 keeps holding up run r (upload)
              description: The cause is evidence, not proof. `swarmscope why` gives the cost and what to try.
          - exp_labels: {severity: warning, audience: user, run: r, participant: "8", name: "8", cause: dropout}
            exp_annotations:
              summary: 8 keeps holding up run r (dropout)
              description: The cause is evidence, not proof. `swarmscope why` gives the cost and what to try.
      - {alertname: Straggler, eval_time: 20m, exp_alerts: [*upload]}

  - name: a hot GPU on a node that is on time
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="hot",hostname="hot",host="hot"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="hot",machine="hot",nodename="hot",host="hot"}', values: 1x10}
      - {series: 'swarmscope_gpus_seen{instance="hot"}', values: 1x10}
      - {series: 'swarmscope_gpus_throttled_seconds_total{instance="hot",reason="thermal"}', values: 0+50x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="slow",hostname="slow",host="slow"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="slow",machine="slow",nodename="slow",host="slow"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="slow"}', values: 5x10}
      - {series: 'swarmscope_gpus_seen{instance="slow"}', values: 1x10}
      - {series: 'swarmscope_gpus_throttled_seconds_total{instance="slow",reason="thermal"}', values: 0x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="slow",cause="unexplained"}', value: 1}

  - name: a cause shared by all nodes, though the peer is idle sooner
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="peer",hostname="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="peer",machine="peer",nodename="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_gpus_seen{instance="peer"}', values: 1x10}
      - {series: 'node_uname_info{instance="peer"}', values: 1x10}
      - {series: 'swarmscope_gpus_highest_utilization_ratio{instance="peer"}', values: 0.3x10}
      - {series: 'swarmscope_gpus_throttled_seconds_total{instance="peer",reason="power"}', values: 0+18x10}
      - {series: 'node_pressure_cpu_waiting_seconds_total{instance="peer"}', values: 0+25x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="slow",hostname="slow",host="slow"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="slow",machine="slow",nodename="slow",host="slow"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="slow"}', values: 5x10}
      - {series: 'swarmscope_gpus_seen{instance="slow"}', values: 1x10}
      - {series: 'node_uname_info{instance="slow"}', values: 1x10}
      - {series: 'swarmscope_gpus_highest_utilization_ratio{instance="slow"}', values: 0.9x10}
      - {series: 'swarmscope_gpus_throttled_seconds_total{instance="slow",reason="power"}', values: 0+54x10}
      - {series: 'node_pressure_cpu_waiting_seconds_total{instance="slow"}', values: 0+35x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="slow",cause="unexplained"}', value: 1}

  - name: participants that share a machine share its pressure
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="box",hostname="box",host="box"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="box",machine="box",nodename="box",host="box"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="box"}', values: 5x10}
      - {series: 'node_uname_info{instance="box"}', values: 1x10}
      - {series: 'node_pressure_cpu_waiting_seconds_total{instance="box"}', values: 0+50x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="fast",hostname="box",host="box"}', values: 1x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="box",cause="unexplained"}', value: 1}

  - name: a healthy run
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="a",hostname="a",host="a"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="a",machine="a",nodename="a",host="a"}', values: 1x10}
      - {series: 'swarmscope_gpus_seen{instance="a"}', values: 1x10}
      - {series: 'swarmscope_gpus_throttled_seconds_total{instance="a",reason="thermal"}', values: 0x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="b",hostname="b",host="b"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="b",machine="b",nodename="b",host="b"}', values: 1x10}
      - {series: 'swarmscope_gpus_seen{instance="b"}', values: 1x10}
      - {series: 'swarmscope_gpus_throttled_seconds_total{instance="b",reason="thermal"}', values: 0x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples: []
      - expr: swarmscope:run:matched_participants
        eval_time: 8m
        exp_samples:
          - {labels: 'swarmscope:run:matched_participants{run="r"}', value: 2}
    alert_rule_test:
      - {alertname: Straggler, eval_time: 8m, exp_alerts: []}

  - name: a node with no exporter
    interval: 1m
    input_series:
      - {series: 'swarmscope_participant_host_info{run="r",participant="peer",hostname="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="peer",machine="peer",nodename="peer",host="peer"}', values: 1x10}
      - {series: 'swarmscope_gpus_seen{instance="peer"}', values: 1x10}
      - {series: 'swarmscope_gpus_throttled{instance="peer",reason="thermal"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="slow",hostname="slow",host="slow"}', values: 1x10}
      - {series: 'swarmscope_straggler_lag_seconds{run="r",participant="slow"}', values: 5x10}
    promql_expr_test:
      - expr: sum by (participant, cause) (swarmscope:straggler:cause)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="slow",cause="unmatched"}', value: 1}

  - name: names match short against long, and are never guessed
    interval: 1m
    input_series:
      - {series: 'swarmscope_machine_info{instance="a",machine="a",nodename="A.lab",host="a",domain="lab"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="short",hostname="a",host="a"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="whole",hostname="a.LAB",host="a",domain="lab"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="other-domain",hostname="a.elsewhere",host="a",domain="elsewhere"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="b",machine="b",nodename="b",host="b"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="long",hostname="B.lab",host="b",domain="lab"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="c1",machine="c1",nodename="c.east",host="c",domain="east"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="c2",machine="c2",nodename="c.west",host="c",domain="west"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="either",hostname="c",host="c"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="west",hostname="c.west",host="c",domain="west"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="d",machine="d",nodename="d",host="d"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="d-east",hostname="d.east",host="d",domain="east"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="d-west",hostname="d.west",host="d",domain="west"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="u1",machine="u1",nodename="ubuntu",host="ubuntu"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="u2",machine="u2",nodename="ubuntu",host="ubuntu"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="namesake",hostname="ubuntu",host="ubuntu"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="declared"}', values: 1x10}
      - {series: 'swarmscope_machine_participant_info{machine="u2",hostname="u2",participant="declared"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="twice"}', values: 1x10}
      - {series: 'swarmscope_machine_participant_info{machine="u1",hostname="u1",participant="twice"}', values: 1x10}
      - {series: 'swarmscope_machine_participant_info{machine="u2",hostname="u2",participant="twice"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="nameless"}', values: 1x10}
    promql_expr_test:
      - expr: sum by (participant, machine) (swarmscope:participant:machine)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="short",machine="a"}', value: 1}
          - {labels: '{participant="whole",machine="a"}', value: 1}
          - {labels: '{participant="other-domain"}', value: 0}
          - {labels: '{participant="long",machine="b"}', value: 1}
          - {labels: '{participant="either"}', value: 0}
          - {labels: '{participant="west",machine="c2"}', value: 1}
          - {labels: '{participant="d-east"}', value: 0}
          - {labels: '{participant="d-west"}', value: 0}
          - {labels: '{participant="namesake"}', value: 0}
          - {labels: '{participant="declared",machine="u2"}', value: 1}
          - {labels: '{participant="twice"}', value: 0}
          - {labels: '{participant="nameless"}', value: 0}

  - name: a star declares those with no host name
    interval: 1m
    input_series:
      - {series: 'swarmscope_machine_participant_info{machine="sim",hostname="sim",participant="*"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="1"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="2"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="named",hostname="far",host="far"}', values: 1x10}
    promql_expr_test:
      - expr: sum by (participant, machine) (swarmscope:participant:machine)
        eval_time: 8m
        exp_samples:
          - {labels: '{participant="1",machine="sim"}', value: 1}
          - {labels: '{participant="2",machine="sim"}', value: 1}
          - {labels: '{participant="named"}', value: 0}

  # Each GPU draws 100 W, and the runs start at 2 minutes.
  - name: a GPU counts once, through a reset, with two participants and two addresses
    interval: 1m
    input_series:
      - {series: 'swarmscope_machine_info{instance="a",machine="a",nodename="a",host="a"}', values: 1x10}
      - {series: 'swarmscope_machine_info{instance="a-again",machine="a",nodename="a",host="a"}', values: 1x10}
      - {series: 'swarmscope_gpu_up{instance="a",uuid="u1"}', values: 1x10}
      - {series: 'swarmscope_gpu_energy_joules_total{instance="a",uuid="u1"}', values: 9000+6000x4 6000+6000x5}
      - {series: 'swarmscope_gpu_up{instance="a-again",uuid="u1"}', values: 1x10}
      - {series: 'swarmscope_gpu_energy_joules_total{instance="a-again",uuid="u1"}', values: 9000+6000x4 6000+6000x5}
      - {series: 'swarmscope_gpu_up{instance="a",uuid="u2"}', values: 1x10}
      - {series: 'swarmscope_gpu_energy_joules_total{instance="a",uuid="u2"}', values: 0+6000x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="p1",hostname="a",host="a"}', values: _ _ 1x8}
      - {series: 'swarmscope_participant_host_info{run="r",participant="p2",hostname="a",host="a"}', values: _ _ 1x8}
      - {series: 'swarmscope_participant_waiting_ratio{run="r",participant="p1"}', values: 0.5x10}
      - {series: 'swarmscope_participant_waiting_ratio{run="r",participant="p2"}', values: 0x10}
      - {series: 'swarmscope_run_start_timestamp_seconds{run="r"}', values: _ _ 120x8}
      - {series: 'swarmscope_run_round_duration_seconds{run="r"}', values: 30x10}
    promql_expr_test:
      - expr: round(swarmscope:run:gpu_energy_joules:total)
        eval_time: 8m
        exp_samples:
          - {labels: '{run="r"}', value: 72000}
      - expr: round(3600 * swarmscope:run:gpu_hours:total)
        eval_time: 8m
        exp_samples:
          - {labels: '{run="r"}', value: 720}
      - expr: round(3600 * swarmscope:run:waiting_gpu_hours:total)
        eval_time: 8m
        exp_samples:
          - {labels: '{run="r"}', value: 180}
      - expr: round(swarmscope:run:gpu_energy_joules:per_round)
        eval_time: 8m
        exp_samples:
          - {labels: '{run="r"}', value: 6000}
      - expr: round(3600 * swarmscope:run:gpu_hours:per_round)
        eval_time: 8m
        exp_samples:
          - {labels: '{run="r"}', value: 60}
      - expr: round(3600 * swarmscope:run:waiting_gpu_hours:per_round)
        eval_time: 8m
        exp_samples:
          - {labels: '{run="r"}', value: 15}

  # Run q ends at 4.5 minutes, so it has half of 150 s; r has half of 120 s and all of 240 s.
  - name: runs share a machine, and a total stops at the end
    interval: 1m
    input_series:
      - {series: 'swarmscope_machine_info{instance="a",machine="a",nodename="a",host="a"}', values: 1x10}
      - {series: 'swarmscope_gpu_up{instance="a",uuid="u1"}', values: 1x10}
      - {series: 'swarmscope_gpu_energy_joules_total{instance="a",uuid="u1"}', values: 0+6000x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="p",hostname="a",host="a"}', values: _ _ 1x8}
      - {series: 'swarmscope_participant_host_info{run="q",participant="p",hostname="a",host="a"}', values: _ _ 1 1 1 stale}
      - {series: 'swarmscope_run_start_timestamp_seconds{run="r"}', values: _ _ 120x8}
      - {series: 'swarmscope_run_start_timestamp_seconds{run="q"}', values: _ _ 120x8}
      - {series: 'swarmscope_run_end_timestamp_seconds{run="q"}', values: _x5 270x5}
    promql_expr_test:
      - expr: round(swarmscope:run:gpu_energy_joules:total)
        eval_time: 8m
        exp_samples:
          - {labels: '{run="q"}', value: 7500}
          - {labels: '{run="r"}', value: 30000}

  - name: a run that began before Prometheus counts only what was seen, by power if need be
    interval: 1m
    input_series:
      - {series: 'swarmscope_machine_info{instance="a",machine="a",nodename="a",host="a"}', values: 1x10}
      - {series: 'swarmscope_gpu_power_watts{instance="a",uuid="u1"}', values: 100x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="p",hostname="a",host="a"}', values: 1x10}
      - {series: 'swarmscope_run_start_timestamp_seconds{run="r"}', values: -9000x10}
      - {series: 'swarmscope_run_info{instance="a",run="r",source="manta"}', values: 1x10}
      - {series: 'swarmscope_source_last_success_timestamp_seconds{instance="a"}', values: 0+60x10}
    promql_expr_test:
      - expr: round(swarmscope:run:gpu_energy_joules:total)
        eval_time: 8m
        exp_samples:
          - {labels: '{run="r"}', value: 48000}
      - expr: round(swarmscope:run:counted_seconds:total)
        eval_time: 8m
        exp_samples:
          - {labels: '{run="r"}', value: 480}

  # Node a's two GPUs draw 200 W together. Its per-GPU series disagree, to show which were read.
  - name: a node's GPUs are counted as one
    interval: 1m
    input_series:
      - {series: 'swarmscope_machine_info{instance="a",machine="a",nodename="a",host="a"}', values: 1x10}
      - {series: 'swarmscope_gpus_seen{instance="a"}', values: 2x10}
      - {series: 'swarmscope_gpus_working{instance="a"}', values: 2x10}
      - {series: 'swarmscope_gpus_energy_joules_total{instance="a"}', values: 9000+12000x4 12000+12000x5}
      - {series: 'swarmscope_gpu_up{instance="a",uuid="u1"}', values: 1x10}
      - {series: 'swarmscope_gpu_energy_joules_total{instance="a",uuid="u1"}', values: 0+60x10}
      - {series: 'swarmscope_participant_host_info{run="r",participant="p",hostname="a",host="a"}', values: _ _ 1x8}
      - {series: 'swarmscope_run_start_timestamp_seconds{run="r"}', values: _ _ 120x8}
    promql_expr_test:
      - expr: round(swarmscope:run:gpu_energy_joules:total)
        eval_time: 8m
        exp_samples:
          - {labels: '{run="r"}', value: 72000}
      - expr: round(3600 * swarmscope:run:gpu_hours:total)
        eval_time: 8m
        exp_samples:
          - {labels: '{run="r"}', value: 720}

  # Each node's GPU draws 100 W. All runs start at 2 minutes and log until 8; `quiet` stops at 3. Run
  # `far` is on a shared disk, and `logged` is on a machine where ranks train.
  - name: a run without participants costs the machine that it writes to
    interval: 1m
    input_series:
      - {series: 'swarmscope_machine_info{instance="a",machine="a",nodename="a",host="a"}', values: 1x10}
      - {series: 'swarmscope_machine_source_info{instance="a",machine="a",source="runs_dir"}', values: 1x10}
      - {series: 'swarmscope_gpus_working{instance="a"}', values: 1x10}
      - {series: 'swarmscope_gpus_energy_joules_total{instance="a"}', values: 0+6000x10}
      - {series: 'swarmscope_machine_info{instance="b",machine="b",nodename="b",host="b"}', values: 1x10}
      - {series: 'swarmscope_machine_source_info{instance="b",machine="b",source="runs_dir"}', values: 1x10}
      - {series: 'swarmscope_gpus_working{instance="b"}', values: 1x10}
      - {series: 'swarmscope_gpus_energy_joules_total{instance="b"}', values: 0+6000x10}
      - {series: 'swarmscope_machine_info{instance="c",machine="c",nodename="c",host="c"}', values: 1x10}
      - {series: 'swarmscope_machine_source_info{instance="c",machine="c",source="runs_dir"}', values: 1x10}
      - {series: 'swarmscope_gpus_working{instance="c"}', values: 1x10}
      - {series: 'swarmscope_gpus_energy_joules_total{instance="c"}', values: 0+6000x10}
      - {series: 'swarmscope_run_info{instance="a",run="busy",source="runs_dir"}', values: _ _ 1x8}
      - {series: 'swarmscope_run_state{instance="a",run="busy",state="running"}', values: _ _ 1x8}
      - {series: 'swarmscope_run_start_timestamp_seconds{instance="a",run="busy"}', values: _ _ 120x8}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{instance="a",run="busy"}', values: _ _ 120+60x8}
      - {series: 'swarmscope_run_info{instance="a",run="far",source="tensorboard"}', values: _ _ 1x8}
      - {series: 'swarmscope_run_state{instance="a",run="far",state="running"}', values: _ _ 1x8}
      - {series: 'swarmscope_run_start_timestamp_seconds{instance="a",run="far"}', values: _ _ 120x8}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{instance="a",run="far"}', values: _ _ 120+60x8}
      - {series: 'swarmscope_run_info{instance="b",run="quiet",source="runs_dir"}', values: _ _ 1x8}
      - {series: 'swarmscope_run_state{instance="b",run="quiet",state="running"}', values: _ _ 1x8}
      - {series: 'swarmscope_run_start_timestamp_seconds{instance="b",run="quiet"}', values: _ _ 120x8}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{instance="b",run="quiet"}', values: _ _ 120 180x7}
      - {series: 'swarmscope_run_info{instance="c",run="logged",source="runs_dir"}', values: _ _ 1x8}
      - {series: 'swarmscope_run_state{instance="c",run="logged",state="running"}', values: _ _ 1x8}
      - {series: 'swarmscope_run_start_timestamp_seconds{instance="c",run="logged"}', values: _ _ 120x8}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{instance="c",run="logged"}', values: _ _ 120+60x8}
      - {series: 'swarmscope_run_info{instance="c",run="j",source="ranks"}', values: 1x10}
      - {series: 'swarmscope_rank_up{instance="c",run="j",rank="0"}', values: 1x10}
      - {series: 'swarmscope_participant_host_info{run="j",participant="0",hostname="c",host="c"}', values: 1x10}
    promql_expr_test:
      - expr: round(last_over_time(swarmscope:run:gpu_energy_joules:total[1h]))
        eval_time: 8m
        exp_samples:
          - {labels: '{run="busy"}', value: 36000}
          - {labels: '{run="quiet"}', value: 18000}

  # It has no start, so the minute in which only its source was up must not count.
  - name: or the machine that declares a star
    interval: 1m
    input_series:
      - {series: 'swarmscope_machine_info{instance="a",machine="a",nodename="a",host="a"}', values: 1x10}
      - {series: 'swarmscope_machine_source_info{instance="a",machine="a",source="runs_dir"}', values: 1x10}
      - {series: 'swarmscope_gpus_working{instance="a"}', values: 1x10}
      - {series: 'swarmscope_gpus_energy_joules_total{instance="a"}', values: 0+6000x10}
      - {series: 'swarmscope_run_info{instance="a",run="far",source="tensorboard"}', values: _ _ 1x8}
      - {series: 'swarmscope_run_state{instance="a",run="far",state="running"}', values: _ _ 1x8}
      - {series: 'swarmscope_source_last_success_timestamp_seconds{instance="a"}', values: 0+60x10}
      - {series: 'swarmscope_run_last_progress_timestamp_seconds{instance="a",run="far"}', values: _ _ 120+60x8}
      - {series: 'swarmscope_machine_participant_info{machine="a",hostname="a",participant="*"}', values: 1x10}
    promql_expr_test:
      - expr: round(swarmscope:run:gpu_energy_joules:total)
        eval_time: 8m
        exp_samples:
          - {labels: '{run="far"}', value: 36000}

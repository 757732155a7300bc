//! Jobs, on trees of files laid out as each scheduler does. `tests/interop/test_jobs.py` has the real ones.

use crate::support::fifo;
use crate::support::node::{Node, SLURM, STILL_GPUS, expect};

const CONTAINER: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

#[test]
fn a_machine_without_jobs_has_no_series_and_no_warning_until_one_starts() {
    let node = Node::new("[gpu 0]\nprocs = 7:100, 8:100\n");
    node.process(7, 1000, "system.slice/ssh.service");
    let exporter = node.exporter();
    exporter.wait_for_log("jobs: nothing to read");
    let text = exporter.scrape().text;
    assert!(!text.contains("swarmscope_job") && !text.contains("\"jobs\""), "{text}");
    assert!(!exporter.log().contains("WARN"), "{}", exporter.log());

    node.slurm_job(5, 1000);
    expect(&exporter, "job_info job_id=5 user=alice 1\nsource_up source=jobs 1");
    node.end(&format!("{SLURM}/job_5"));
    let after = expect(&exporter, "job_info absent\nsource_up source=jobs 1");
    assert!(!after.text.contains("swarmscope_job"), "{}", after.text);
}

#[test]
fn version_2_gives_each_schedulers_jobs_with_their_users_use_and_limits() {
    let node = Node::new("");
    let (job, sluid) = (format!("{SLURM}/job_41"), format!("{SLURM}/s5K1KKYAYG5D00"));
    node.process(10, 0, &format!("{job}/step_0/slurm"));
    node.process(11, 0, &format!("{job}/step_extern/user/task_special"));
    node.process(12, 1000, &format!("{job}/step_0/user/task_0"));
    node.cgroup(
        &job,
        &[
            ("cpu.stat", "usage_usec 2500000\nuser_usec 1\n"),
            ("memory.current", "5000\n"),
            ("memory.stat", "anon 1\nactive_file 7\ninactive_file 1000\n"),
            ("memory.max", "8000\n"),
            ("memory.events", "oom 9\noom_kill 2\n"),
            ("cpuset.cpus", "0-3,8\n"),
            ("cpu.max", "max 100000\n"),
        ],
    );
    node.process(20, 0, &format!("{sluid}/step_batch/slurm"));
    node.write("proc/20/cmdline", "slurmstepd: [42.batch]\0\0");
    node.process(21, 1001, &format!("{sluid}/step_batch/user/task_0"));
    node.write("proc/21/cmdline", "slurmstepd: [99.secret]\0");
    node.process(25, 0, &format!("{SLURM}/job_43/step_extern/user/task_special"));
    node.cgroup(&format!("{SLURM}/job_44"), &[("cgroup.events", "populated 0\n")]);
    node.cgroup(&format!("{SLURM}/task_9"), &[("cpu.stat", "usage_usec 1\n")]);
    node.process(30, 1001, "system.slice/htcondor/_x_slot1_1@n.slice/_x_slot1_1@n.scope");
    let pod = "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod0a_1b.slice";
    node.process(40, 1000, &format!("{pod}/cri-containerd-{CONTAINER}.scope"));
    node.write("var/log/pods/vision_trainer-0_0a-1b/main/0.log", "");
    let container = format!("system.slice/docker-{CONTAINER}.scope");
    node.process(50, 4321, &container);
    node.cgroup(&container, &[("cpu.max", "150000 100000\n"), ("memory.max", "max\n")]);

    let exporter = node.exporter();
    let expected = "
        job_info job_id=41 scheduler=slurm user=alice 1
        job_cpu_seconds_total job_id=41 2.5
        job_cpu_limit_cores job_id=41 5
        job_memory_bytes job_id=41 4000
        job_memory_limit_bytes job_id=41 8000
        job_oom_kills_total job_id=41 2
        job_info job_id=42 scheduler=slurm user=bob name=s5K1KKYAYG5D00 1
        job_memory_bytes job_id=42 absent
        job_info job_id=43 user= 1
        job_info job_id=44 absent
        job_info scheduler=condor user=bob name=slot1_1@n 1
        job_info job_id=0a-1b scheduler=kubernetes user= name=trainer-0 namespace=vision 1
        job_info job_id=0123456789ab scheduler=docker user=4321 1
        job_cpu_limit_cores job_id=0123456789ab 1.5
        job_memory_limit_bytes job_id=0123456789ab absent
        skipped_total source=jobs reason=unknown_cgroup 1";
    assert_eq!(expect(&exporter, expected).count("swarmscope_job_info"), 6);
    exporter.scrape().assert("swarmscope_skipped_total source=jobs reason=unknown_cgroup 1");
}

#[test]
fn version_1_sums_a_job_on_two_slurmds_and_keeps_the_kills_of_steps_that_ended() {
    let node = Node::new("");
    for slurmd in ["slurm_a", "slurm_b"] {
        let job = format!("{slurmd}/uid_1001/job_7");
        node.cgroup(&format!("cpu,cpuacct/{job}"), &[("cpuacct.usage", "1500000000\n")]);
        node.cgroup(&format!("cpuset/{job}"), &[("cpuset.cpus", "2-3\n")]);
        node.cgroup(
            &format!("memory/{job}"),
            &[
                ("memory.usage_in_bytes", "900\n"),
                ("memory.stat", "inactive_file 0\ntotal_inactive_file 400\n"),
                ("memory.limit_in_bytes", "9223372036854771712\n"),
                ("memory.oom_control", "oom_kill_disable 0\noom_kill 0\n"),
            ],
        );
    }
    node.cgroup("cpuset", &[("cpuset.cpus", "0-7\n")]);
    let step = |number| format!("memory/slurm_a/uid_1001/job_7/step_{number}");
    let kill_in = |number| {
        node.cgroup(&format!("{}/task_0", step(number)), &[("memory.oom_control", "oom_kill 1\n")]);
        node.write("proc/vmstat", &format!("oom_kill {number}\n"));
    };
    kill_in(1);
    let exporter = node.exporter();
    let expected = "
        job_info job_id=7 user=bob 1
        job_cpu_seconds_total 3
        job_cpu_limit_cores 4
        job_memory_bytes 1000
        job_memory_limit_bytes absent
        job_oom_kills_total 1";
    expect(&exporter, expected);
    node.end(&step(1));
    kill_in(2);
    expect(&exporter, "job_oom_kills_total 2");
}

#[test]
fn jobs_on_one_gpu_share_its_energy_and_a_gpu_that_was_only_given_shows() {
    let processes = "[gpu 1]\nutil = 80\nprocs = 1:100, 2:300\n";
    let node = Node::new(processes);
    node.slurm_job(1, 1000);
    node.slurm_job(2, 1001);
    // The cgroup path as the exporter sees it from a container.
    node.write("proc/2/cgroup", "0::/../slurmstepd.scope/job_2/step_0/user/task_0\n");
    node.write("run/gpustat/0", "1 1000\n");
    node.write("run/gpustat/GPU-fa4e0000-0000-4000-8000-000000000002", "2 1001\n");
    // jobstats also writes a number beside the UUID. Job 9 has ended.
    node.write("run/gpustat/1", "9 1000\n");
    node.write("run/gpustat/3", "2 1001\n");
    node.write("run/gpustat/8", "1 1000\n");
    node.write("run/gpustat/9", "rubbish\n");
    let exporter = node.exporter();
    let held = "
        job_gpu_memory_bytes job_id=1 gpu=0 0
        job_gpu_memory_bytes job_id=1 gpu=1 100
        job_gpu_memory_bytes job_id=2 gpu=1 300
        job_gpu_memory_bytes job_id=2 gpu=2 0
        job_gpu_energy_joules_total job_id=1 gpu=1 0
        skipped_total reason=unknown_gpu 1
        skipped_total reason=bad_prolog_file 1";
    assert_eq!(expect(&exporter, held).count("swarmscope_job_gpu_info"), 4);

    node.nvml.set(&format!("{STILL_GPUS}energy_mj = 1400000\n{processes}"));
    let shared = "
        job_gpu_energy_joules_total job_id=1 gpu=0 400
        job_gpu_energy_joules_total job_id=1 gpu=1 100
        job_gpu_energy_joules_total job_id=2 gpu=1 300
        job_gpu_idle_seconds_total job_id=1 gpu=1 0";
    let metrics = expect(&exporter, shared);
    let seconds = |kind| metrics.get(&format!("swarmscope_job_gpu_{kind}_seconds_total gpu=0"));
    assert!(seconds("idle") == seconds("held") && seconds("idle") > Some(0.0));
    let api = String::from_utf8(exporter.request("GET /api/v1/hardware", "").body).unwrap();
    let job = r#"{"job_id":"2","scheduler":"slurm","user":"bob","memory_bytes":300}"#;
    assert!(api.contains(job), "{api}");

    node.nvml.set(&format!("{STILL_GPUS}energy_mj = 1400000\n[gpu 1]\nprocs = 2:300\n"));
    let left = "job_gpu_info job_id=1 gpu=1 absent\njob_gpu_energy_joules_total job_id=1 gpu=1 100";
    expect(&exporter, left);
    node.end(&format!("{SLURM}/job_1"));
    let after = expect(&exporter, "job_info job_id=1 absent");
    assert!(!after.text.contains("job_id=\"1\""), "{}", after.text);
}

#[test]
fn what_is_not_known_of_a_gpu_is_absent_and_other_processes_keep_their_share() {
    let gpus = "[gpu 0]\nprocs = 1:-1\nunsupported = energy_mj, power_mw, util\n[gpu 1]\nprocs = 1:100, 7:300\n\
                [gpu 2]\nprocs = 404:100\n[gpu 3]\nmig_mode = 1\nmig = 1:0:4000:100\n";
    let node = Node::new(gpus);
    node.slurm_job(1, 1000);
    node.slurm_job(2, 1001);
    node.process(7, 1001, "user.slice/user-1001.slice/slurmstepd.scope/job_1");
    node.write("run/gpustat/2", "1 1000\n");
    node.write("run/gpustat/3", "1 1000\n");
    node.write("run/gpustat/MIG-fa4e0000-0000-4000-8000-000003000000", "2 1001\n");
    let exporter = node.exporter();
    let expected = "
        job_gpu_info job_id=1 gpu=0 1
        job_gpu_memory_bytes gpu=0 absent
        job_gpu_energy_joules_total gpu=0 absent
        job_gpu_idle_seconds_total gpu=0 absent
        job_gpu_memory_bytes job_id=1 gpu=1 100
        job_gpu_info job_id=1 gpu=2 1
        job_gpu_memory_bytes gpu=2 absent
        job_gpu_info job_id=1 gpu=3 absent
        job_gpu_info job_id=2 gpu=3 1
        skipped_total reason=unseen_process 1";
    expect(&exporter, expected);
    node.nvml.set(&format!("{STILL_GPUS}energy_mj = 1400000\n{gpus}"));
    expect(
        &exporter,
        "job_gpu_energy_joules_total gpu=1 100\njob_gpu_energy_joules_total gpu=2 400",
    );
}

#[test]
fn a_gpus_process_leads_to_a_rootless_container_but_not_into_a_job() {
    let node = Node::new("[gpu 2]\nprocs = 7:100\n[gpu 3]\nprocs = 8:100\n");
    node.process(8, 1001, &format!("{SLURM}/job_5/step_0/user/docker-{}.scope", "f".repeat(64)));
    let place = "user.slice/user-1000.slice/user@1000.service/user.slice";
    node.process(7, 1000, &format!("{place}/docker-{CONTAINER}.scope"));
    let expected = "job_info job_id=0123456789ab user=alice 1\njob_gpu_memory_bytes gpu=2 100";
    let metrics = expect(&node.exporter(), expected);
    assert_eq!(metrics.count("swarmscope_job_info"), 2);
    metrics.assert("swarmscope_job_gpu_memory_bytes job_id=5 gpu=3 100");
}

#[test]
fn the_next_job_in_an_htcondor_slot_is_another_job() {
    let (node, slot) = (Node::new(""), "htcondor/condor_var_execute_slot1_1@n");
    node.process(7, 1000, slot);
    let exporter = node.exporter();
    let id_of = |user| {
        expect(&exporter, &format!("job_info user={user} 1"))
            .labels("swarmscope_job_info", "job_id")
    };
    let first = id_of("alice");
    node.end(slot);
    node.process(8, 1001, slot);
    let second = id_of("bob");
    assert!(first != second && second.len() == 1, "{first:?} {second:?}");
}

#[test]
fn a_stuck_file_costs_one_job_its_figures_and_a_stuck_lookup_only_the_names() {
    let node = Node::new("");
    node.slurm_job(1, 1000);
    node.cgroup(&format!("{SLURM}/job_1"), &[("memory.current", "10\n")]);
    fifo(&node.path(&format!("sys/fs/cgroup/{SLURM}/job_0/cpu.stat")));
    std::fs::remove_file(node.path("etc/passwd")).unwrap();
    fifo(&node.path("etc/passwd"));
    let exporter = node.exporter();
    let expected = "
        job_info job_id=0 1
        job_cpu_seconds_total job_id=0 absent
        job_info job_id=1 user=1000 1
        job_memory_bytes job_id=1 10";
    expect(&exporter, expected);
    exporter.wait_for_log("timed out; check the kernel's log");
    let threads = exporter.count("task");
    (0..20).for_each(|_| drop(exporter.scrape()));
    exporter.wait_for_threads(threads + 1);

    std::fs::write(node.path("etc/passwd"), "alice:x:1000:100::/:\n").unwrap();
    expect(&exporter, "job_info job_id=1 user=alice 1");
}

#[test]
fn a_stuck_search_takes_only_this_source_down() {
    let node = Node::new("[gpu 0]\nprocs = 7:-1\n");
    fifo(&node.path("proc/7/cgroup"));
    expect(&node.exporter(), "source_up source=jobs 0\nsource_up source=gpu 1");
}

#[test]
fn a_crowd_is_cut_at_the_limit_and_its_memory_stays_fresh() {
    let node = Node::new("");
    let job = |number: u32| format!("{SLURM}/job_{number}");
    let memory = |number, charged: &str, cache: &str| {
        let stat = format!("inactive_file {cache}\n");
        node.cgroup(&job(number), &[("memory.stat", &stat), ("memory.current", charged)]);
    };
    (0..2001).for_each(|number| memory(number, "1000", "100"));
    let exporter = node.exporter();
    let metrics = exporter.scrape_until(|it| it.count("swarmscope_job_memory_bytes") == 2000);
    metrics.assert("swarmscope_skipped_total source=jobs reason=job_limit 1");
    let number = metrics.labels("swarmscope_job_memory_bytes", "job_id")[0].parse().unwrap();
    memory(number, "9000", "7000");
    expect(&exporter, &format!("job_memory_bytes job_id={number} 2000"));
}

#[test]
fn a_job_is_not_charged_for_a_gpu_that_slurm_numbers_differently() {
    let node = Node::new("");
    node.slurm_job(7, 1000);
    node.write("run/gpustat/1", "7 1000");
    let exporter = node.exporter();
    expect(&exporter, "job_gpu_info job_id=7 gpu=1 1");
    node.nvml.set(&format!("{STILL_GPUS}[gpu 2]\nprocs = 7:100"));
    expect(&exporter, "job_gpu_info job_id=7 gpu=2 1\njob_gpu_held_seconds_total gpu=1 absent");
    // The lower numbers still hold, and the higher ones are in doubt for later jobs too.
    for (job, number) in [(8, 0), (9, 3)] {
        node.slurm_job(job, 1000);
        node.write(&format!("run/gpustat/{number}"), &format!("{job} 1000"));
    }
    expect(&exporter, "job_gpu_info job_id=8 gpu=0 1\nskipped_total reason=doubtful_gpu 2")
        .assert("swarmscope_job_gpu_info job_id=9 absent");

    let with_display_card = Node::new("[gpu 0]\nname = NVIDIA T1000");
    with_display_card.slurm_job(7, 1000);
    with_display_card.write("run/gpustat/0", "7 1000");
    expect(
        &with_display_card.exporter(),
        "skipped_total reason=doubtful_gpu 1\njob_gpu_info absent",
    );
}

"""A well-equipped server as files: the fixture tree, and what each further collector reads.

It is written here because Windows cannot check these names and links out.
"""

import itertools
import shutil
from pathlib import Path

from harness import ROOT

# node_exporter 1.11 sees `ro` only where it is the one option.
MOUNTINFO = r"""21 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw
22 21 0:5 / /proc rw,nosuid - proc proc rw
23 21 0:22 / /run rw,nosuid shared:2 master:3 - tmpfs tmpfs rw,mode=755
24 21 0:23 / /dev/shm rw - tmpfs tmpfs rw
25 21 253:0 / /data\040set ro - xfs /dev/mapper/vg-data rw
26 21 0:40 / /home rw - nfs4 files:/home ro
27 21 8:17 / /missing rw - ext4 /dev/sdb1 rw
28 21 7:0 / /snap/core ro - squashfs /dev/loop0 ro
"""
MDSTAT = """Personalities : [raid0] [raid1] [raid6] [raid5]
md0 : active raid0 nvme1n1[1] nvme0n1[0]
      7501212672 blocks super 1.2 512k chunks

md1 : active raid1 sdc[2] sdb[1](F) sda[0] sdd[3](S)
      976630464 blocks super 1.2 [2/1] [U_]
      [==>..................]  recovery = 12.6% (123456789/976630464) finish=80.0min speed=1770K/sec
      bitmap: 2/8 pages [8KB], 65536KB chunk

md2 : active (auto-read-only) raid5 sdg[2] sdf[1] sde[0]
      2000 blocks super 1.2 level 5, 512k chunk, algorithm 2 [3/3] [UUU]
      \tresync=PENDING

md3 : active raid1 sdi[1] sdh[0]
      4000 blocks [2/2] [UU]
      [>....................]  check =  2.5% (100/4000) finish=1.0min speed=100K/sec

md127 : inactive sdj[0](S)
      3000 blocks super external:imsm

unused devices: <none>
"""
OS_RELEASE = r"""# A comment
NAME="Some Linux"
PRETTY_NAME="Some \"Linux\" 9"
ID=some
ID_LIKE='rhel fedora'
VERSION_ID="9.4.1"
SUPPORT_END=2032-05-31
"""
TEXTFILE = r"""# HELP backup_seconds How long it took.
# TYPE backup_seconds histogram
backup_seconds_bucket{le="0.50"} 1
backup_seconds_bucket{le="1000000.0"} 2
backup_seconds_bucket{le="+Inf"} 3
backup_seconds_sum 1e7
backup_seconds_count 3
# TYPE lag summary
lag{quantile="0.5",path="a\\b\"c\n"} -0.25
lag_sum{path="a\\b\"c\n"} 4
lag_count{path="a\\b\"c\n"} 2
# TYPE restarts counter
restarts{unit="a"} 3
node_reboot_required 1
"""
HWMON_FILES = """temp1_input temp1_crit temp1_crit_alarm temp1_type temp2_max temp2_fault in0_input
in0_min in0_alarm in0_beep cpu0_vid fan1_input fan1_target fan1_pulses pwm1 pwm1_enable
pwm1_auto_point1_temp curr1_input power1_average power1_cap power1_accuracy power1_average_interval
energy1_input humidity1_input intrusion0_alarm freq1_input freq2_input update_interval vrm"""
LINK_FILES = """addr_assign_type carrier carrier_changes carrier_up_count carrier_down_count dormant
ifindex iflink link_mode mtu name_assign_type netdev_group tx_queue_len type"""
BATTERY_FILES = """authentic calibrate capacity capacity_alert_max capacity_alert_min cycle_count
online present time_to_empty_now time_to_full_now charge_control_limit charge_control_limit_max
charge_counter charge_empty charge_empty_design charge_full charge_full_design charge_now
charge_term_current constant_charge_current constant_charge_current_max constant_charge_voltage
constant_charge_voltage_max current_boot current_max current_now energy_empty energy_empty_design
energy_full energy_full_design energy_now input_current_limit power_now precharge_current
voltage_boot voltage_max voltage_max_design voltage_min voltage_min_design voltage_now voltage_ocv
temp temp_alert_max temp_alert_min temp_ambient temp_ambient_max temp_ambient_min
temp_max temp_min"""
DRIVER_COUNTERS = """duplicate_request implied_nak_seq_err local_ack_timeout_err np_cnp_sent
np_ecn_marked_roce_packets out_of_buffer out_of_sequence packet_seq_err req_cqe_error
req_cqe_flush_error req_remote_access_errors req_remote_invalid_request resp_cqe_error
resp_cqe_flush_error resp_local_length_error resp_remote_access_errors rnr_nak_retry_err
roce_adp_retrans roce_adp_retrans_to roce_slow_restart roce_slow_restart_cnps
roce_slow_restart_trans rp_cnp_handled rp_cnp_ignored rx_atomic_requests rx_dct_connect
rx_read_requests rx_write_requests rx_icrc_encapsulated lifespan"""


class Tree:
    """No number is written twice, so a value from the wrong file or column shows."""

    def __init__(self, root: Path, cpus: int = 4) -> None:
        self.root, self.cpus, self.next = root, range(cpus), itertools.count(1001, 7)
        shutil.copytree(ROOT / "tests/fixtures/host", root, dirs_exist_ok=True)
        for part in (self.storage, self.protocols, self.links, self.processors, self.sensors):
            part()
        self.machine()

    def flags(self) -> list[str]:
        folders = {"procfs": "proc", "sysfs": "sys", "rootfs": "", "udev.data": "udev"}
        paths = [f"--path.{flag}={self.root / folder}" for flag, folder in folders.items()]
        return [*paths, f"--collector.textfile.directory={self.root}/text*"]

    def write(self, folder: str, numbered: str = "", **texts: object) -> None:
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, text in {**{name: self.row(1) for name in numbered.split()}, **texts}.items():
            (self.root / folder / name).write_text(f"{text}".removesuffix("\n") + "\n")

    def row(self, length: int, form: str = "d") -> str:
        return " ".join(format(next(self.next), form) for _ in range(length))

    def table(self, **protocols: str) -> str:
        return "".join(
            f"{protocol}: {names}\n{protocol}: {self.row(len(names.split()))}\n"
            for protocol, names in protocols.items()
        )

    def storage(self) -> None:
        for name in ["data set", "home", "run"]:
            self.write(name)
        self.write("proc/1", mountinfo=MOUNTINFO)
        disk = (
            "S:disk/by-id/x\nE:ID_MODEL=Disk 9000\nE:ID_SERIAL_SHORT=S1\nE:ID_WWN=0x5\nE:ID_ATA=1\n"
        )
        disk += "E:ID_PATH=pci-0\nE:ID_REVISION=2\nE:ID_ATA_ROTATION_RATE_RPM=7200\n"
        volume = "E:DM_NAME=vg-data\nE:DM_UUID=LVM-1\nE:DM_VG_NAME=vg\nE:DM_LV_NAME=data\n"
        volume += "E:ID_FS_TYPE=xfs\nE:ID_FS_USAGE=filesystem\nE:ID_FS_UUID=abc\n"
        self.write("udev", **{"b8:0": disk, "b253:0": volume})
        for line in (self.root / "proc/diskstats").read_text().splitlines():
            self.write(f"sys/block/{line.split()[2]}/queue", rotational=0)
        self.write("proc", mdstat=MDSTAT)
        for name, level in [("md0", "raid0"), ("md1", "raid1")]:
            self.write(
                f"sys/block/{name}/md",
                "raid_disks chunk_size",
                level=level,
                uuid="u",
                array_state="clean",
                metadata_version=1.2,
            )
        self.write("sys/block/md1/md", degraded=1, sync_action="recover", sync_completed="1 / 8")
        drive = "sys/class/nvme/nvme0"
        self.write(drive, "cntlid serial", model="Fast 1  ", state="live", firmware_rev="1A")
        self.write(f"{drive}/nvme0n1", "size nuse", ana_state="optimized")
        self.write(f"{drive}/nvme0n1/queue", logical_block_size=4096)
        calls = "".join(f"proc{v} {n} {self.row(n)}\n" for v, n in [(2, 18), (3, 22), (4, 69)])
        self.write("proc/net/rpc", nfs=f"net {self.row(4)}\nrpc {self.row(3)}\n{calls}")

    def protocols(self) -> None:
        socket = "1: {0}:0044 {0}:0000 07 {1}:{2} 00:00000000 00000000 0 0 9 2 0000000000000000 0\n"
        udp, udp6 = (
            "sl local_address rem_address st tx_queue rx_queue\n"
            + "".join(socket.format("0" * digits, *self.row(2, "08X").split()) for _ in range(2))
            for digits in (8, 32)
        )
        neighbours = [f"10.0.0.{n} 0x1 0x2 02:00:00:00:00:01 * eth{n // 2}\n" for n in range(3)]
        six = "Ip6InOctets Ip6InReceives Icmp6InMsgs Udp6NoPorts UdpLite6InErrors"
        self.write(
            "proc/net",
            netstat=self.table(
                TcpExt="SyncookiesSent TW ListenDrops TCPRcvQDrop", IpExt="InOctets"
            ),
            snmp=self.table(
                Ip="Forwarding DefaultTTL", Tcp="OutSegs InErrs RetransSegs", Udp="NoPorts"
            ),
            snmp6="".join(f"{name:32}\t{self.row(1)}\n" for name in six.split()),
            sockstat="sockets: used 9\nTCP: inuse 4 orphan 1 tw 2 alloc 7 mem 3\nFRAG: inuse 0",
            sockstat6="TCP6: inuse 6\nFRAG6: inuse 1 memory 8",
            softnet_stat="".join(f"{self.row(12, '08x')} {2 * cpu:08x}\n" for cpu in self.cpus),
            arp="IP address HW type Flags HW address Mask Device\n" + "".join(neighbours),
            udp=udp,
            udp6=udp6,
        )
        rows = "".join(f"{self.row(17, '08x')}\n" for _ in self.cpus)
        self.write("proc/net/stat", nf_conntrack=f"entries clashres found\n{rows}")
        self.write("proc/sys/net/netfilter", "nf_conntrack_count nf_conntrack_max")

    def links(self) -> None:
        addresses = {"address": "02:00:00:00:00:01", "broadcast": "ff:ff:ff:ff:ff:ff"}
        self.write("sys/class/net", bonding_masters="bond0")
        self.write(
            "sys/class/net/bond0",
            LINK_FILES,
            operstate="up",
            flags="0x1403",
            dev_id="0x1a",
            speed=25000,
            duplex="full",
            ifalias="storage",
            **addresses,
        )
        self.write("sys/class/net/eth1", "mtu", operstate="down", flags="0x1002", speed=-1)
        self.write("sys/class/net/bond0/bonding", slaves="eth0 eth1")
        for member, status in [("eth0", "up"), ("eth1", "down")]:
            self.write(f"sys/class/net/bond0/lower_{member}/bonding_slave", mii_status=status)
        self.write("sys/class/infiniband/mlx5_0/ports/1", link_layer="InfiniBand")
        self.write("sys/class/infiniband/mlx5_0/ports/1/hw_counters", DRIVER_COUNTERS)

    def processors(self) -> None:
        self.write("sys/devices/system/cpu", isolated="1-2", offline="")
        clocks = "cpuinfo_cur_freq cpuinfo_min_freq cpuinfo_max_freq cpuinfo_transition_latency "
        clocks += "scaling_cur_freq scaling_min_freq scaling_max_freq related_cpus scaling_setspeed"
        governors = {
            "scaling_governor": "powersave",
            "scaling_available_governors": "performance powersave",
        }
        for cpu in self.cpus:
            folder = f"sys/devices/system/cpu/cpu{cpu}"
            self.write(folder, online=1)
            self.write(f"{folder}/cpufreq", clocks, scaling_driver="intel_pstate", **governors)
            self.write(f"{folder}/topology", physical_package_id=cpu % 2, core_id=cpu // 4)
            self.write(f"{folder}/thermal_throttle", "core_throttle_count package_throttle_count")
        rows = "".join(f"cpu{cpu} {self.row(9)}\ndomain0 ff {self.row(36)}\n" for cpu in self.cpus)
        self.write("proc", schedstat=f"version 15\ntimestamp 9\n{rows}")
        self.write("proc/pressure", irq="full avg10=0.00 avg60=0.00 avg300=0.00 total=1500000")
        for node in range(2):
            sizes = ["MemTotal:  8 kB", "Active(anon):  3 kB", "HugePages_Free:  2"]
            meminfo = "".join(f"Node {node} {size}\n" for size in sizes)
            self.write(
                f"sys/devices/system/node/node{node}",
                meminfo=meminfo,
                numastat=f"numa_miss {self.row(1)}",
            )
        for zone, name in [
            ("0", "package-0"),
            ("0:0", "dram"),
            ("1", "package-1"),
            ("1:0", "dram"),
        ]:
            self.write(
                f"sys/class/powercap/intel-rapl:{zone}", "energy_uj max_energy_range_uj", name=name
            )
        self.write("sys/class/powercap/intel-rapl", enabled=1)
        controller = "sys/devices/system/edac/mc/mc0"
        self.write(controller, "ce_count ue_count ce_noinfo_count ue_noinfo_count")
        self.write(f"{controller}/csrow0", "ce_count ue_count")

    def sensors(self) -> None:
        self.write("sys/devices/platform/nct6775.656", "fan2_input")
        self.write(
            "sys/class/hwmon/hwmon0",
            HWMON_FILES,
            name="NCT-6779",
            temp1_label="Package id 0",
            freq1_label="sclk",
            beep_enable=1,
            temp3_input="N/A",
        )
        (self.root / "sys/class/hwmon/hwmon0/device").symlink_to(
            "../../../devices/platform/nct6775.656"
        )
        self.write("sys/class/hwmon/hwmon1", name="acpitz", temp1_input=-1500)
        self.write("sys/class/hwmon/hwmon2", "temp1_input")
        self.write(
            "sys/class/thermal/thermal_zone0", "temp", type="x86_pkg_temp", policy="step_wise"
        )
        self.write("sys/class/thermal/cooling_device1", "max_state", type="Processor", cur_state=-1)
        self.write("sys/class/power_supply/AC", online=1, type="Mains")
        self.write(
            "sys/class/power_supply/BAT0",
            BATTERY_FILES,
            type="Battery",
            status="Discharging",
            serial_number=" 7",
            health="Good",
        )

    def machine(self) -> None:
        self.write("etc", **{"os-release": OS_RELEASE})
        self.write(
            "sys/class/dmi/id", "bios_version board_name", sys_vendor="Some Inc.", product_sku=""
        )
        self.write("proc/sys/fs", **{"file-nr": "1024\t0\t9223372036854775807"})
        self.write("proc/sys/kernel", "pid_max threads-max")
        self.write("proc/sys/kernel/random", "entropy_avail poolsize")
        for pid, states in [(1, "S"), (40, "RDS")]:
            for at, state in reversed(list(enumerate(states))):
                stat = f"{pid + at} (a) b) {state} {'0 ' * 16}{len(states)}{' 0' * 32}"
                self.write(f"proc/{pid}/task/{pid + at}", stat=stat)
            self.write(f"proc/{pid}", stat=stat)
        (self.root / "proc/1/net").symlink_to("../net")
        self.write("text1", **{"a.prom": TEXTFILE})
        self.write(
            "text2",
            **{"b.prom": '# TYPE restarts counter\nrestarts{unit="b"} 4', "c.prom": "a 1 1"},
        )

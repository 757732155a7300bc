//! Heat, power, clocks and the fan, from a card's hwmon folder.

use crate::source::gpu::reading::GpuReading;
use crate::source::gpu::sysfs::SysfsFolder;

const MILLI: f64 = 1e3;
const MICRO: f64 = 1e6;
const MI300A: &str = "0x74a0";
const FULL_FAN: f64 = 255.0;
/// A power-capped card draws a little less than its limit, so this share of it counts as capped.
const CAPPED_SHARE: f64 = 0.98;

/// A card's sensors.
pub struct Sensors {
    hwmon: SysfsFolder,
    /// The power of a GPU that is part of the processor includes the CPU's.
    pub is_apu: bool,
    /// File name prefixes, such as `temp1`. `chip` is the edge sensor, or the junction if there is no edge.
    chip: Option<String>,
    junction: Option<String>,
    memory: Option<String>,
    /// The slowdown temperatures of the junction and the memory, in °C.
    other_limits: [Option<f64>; 2],
}

impl Sensors {
    /// Finds the sensors by their labels. Those are constants in the driver, so this wakes no card.
    pub fn of(device: &SysfsFolder) -> Self {
        let hwmon = device.below("hwmon").children("hwmon").pop();
        let hwmon = hwmon.unwrap_or_else(|| device.below("hwmon"));
        let labelled = |label| {
            let mut sensors = (1..=3).map(|number| format!("temp{number}"));
            sensors.find(|sensor| hwmon.text(&format!("{sensor}_label")).as_deref() == Some(label))
        };
        let (edge, junction) = (labelled("edge"), labelled("junction"));
        Self {
            // Only an APU has a north bridge's voltage. The MI300A hides that, and has no memory of its own.
            is_apu: hwmon.has("in1_input")
                || device.text("device").as_deref() == Some(MI300A)
                || device.count("mem_info_vram_total") == Some(0),
            chip: edge.clone().or(junction.clone()),
            junction: edge.and(junction),
            memory: labelled("mem"),
            other_limits: [None; 2],
            hwmon,
        }
    }

    fn celsius(&self, sensor: &Option<String>, what: &str) -> Option<f64> {
        self.hwmon.scaled(&format!("{}_{what}", sensor.as_ref()?), MILLI)
    }

    pub fn read_limits(&mut self, out: &mut GpuReading) {
        let limit = |sensor, what| self.celsius(sensor, what).filter(|&celsius| celsius > 0.0);
        out.slowdown_celsius = limit(&self.chip, "crit");
        out.shutdown_celsius = limit(&self.chip, "emergency");
        self.other_limits = [limit(&self.junction, "crit"), limit(&self.memory, "crit")];
        out.power_limit_watts =
            self.hwmon.scaled("power1_cap", MICRO).filter(|&watts| watts > 0.0 && !self.is_apu);
    }

    pub fn read(&self, out: &mut GpuReading) {
        let hwmon = &self.hwmon;
        out.temperature_celsius = self.celsius(&self.chip, "input");
        out.memory_temperature_celsius = self.celsius(&self.memory, "input");
        // Most cards have only one of these two files.
        let watts =
            hwmon.scaled("power1_average", MICRO).or_else(|| hwmon.scaled("power1_input", MICRO));
        if self.is_apu {
            out.rail_watts.extend(watts.map(|watts| ("package".to_owned(), watts)));
        } else {
            out.power_watts = watts;
        }
        out.clock_hertz.graphics = hwmon.scaled("freq1_input", 1.0);
        out.clock_hertz.memory = hwmon.scaled("freq2_input", 1.0);
        out.fan_speed_ratios = vec![hwmon.scaled("pwm1", FULL_FAN)];

        // Throttling is inferred, because the driver's flags are in a binary file whose layout
        // varies by card.
        let heat = [
            out.temperature_celsius.zip(out.slowdown_celsius),
            self.celsius(&self.junction, "input").zip(self.other_limits[0]),
            out.memory_temperature_celsius.zip(self.other_limits[1]),
        ];
        out.throttled.hw_thermal = heat.iter().flatten().map(|(now, limit)| now >= limit).max();
        out.throttled.sw_power_cap =
            out.power_watts.zip(out.power_limit_watts).map(|(now, cap)| now >= CAPPED_SHARE * cap);
    }
}

//! Measures how fit this machine is to host, from 1 to 99.

use starship_battery::{Manager, State};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

/// A new measurement counts only if it differs this much, so that roles don't follow noise.
pub(crate) const SIGNIFICANT: u8 = 5;

struct Machine {
    /// Cores times clock.
    gigahertz: f32,
    free_gib: f32,
    /// The charge, from 0 to 1, while the machine runs on its battery.
    battery: Option<f32>,
}

/// The machine's weight, or `before` if it is about the same.
pub(crate) fn measure(before: Option<u8>) -> u8 {
    let weight = Machine::inspect().weight();
    before.filter(|before| before.abs_diff(weight) < SIGNIFICANT).unwrap_or(weight)
}

impl Machine {
    fn inspect() -> Self {
        let memory = MemoryRefreshKind::nothing().with_ram();
        let cpu = CpuRefreshKind::nothing().with_frequency();
        let system =
            System::new_with_specifics(RefreshKind::nothing().with_memory(memory).with_cpu(cpu))
                .ok();
        // An idle core reports a low clock, and a virtual one may report none.
        let megahertz = system
            .iter()
            .flat_map(System::cpus)
            .map(|cpu| cpu.frequency())
            .max()
            .unwrap_or(0)
            .max(2000);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let batteries =
            Manager::new().and_then(|manager| manager.batteries()).into_iter().flatten();
        let draining = batteries.flatten().filter(|battery| battery.state() == State::Discharging);
        Self {
            gigahertz: cores as f32 * megahertz as f32 / 1000.0,
            free_gib: system
                .map_or(1.0, |system| system.available_memory() as f32 / (1 << 30) as f32),
            battery: draining.map(|battery| battery.state_of_charge().value).reduce(f32::max),
        }
    }

    /// Each doubling of CPU up to 64 GHz, or of memory up to 8 GiB, adds the same. A battery
    /// takes from a quarter of the sum when full to nearly all of it when empty.
    fn weight(&self) -> u8 {
        let doublings = |value: f32, from: f32| (value / from).log2().clamp(0.0, 6.0) / 6.0;
        let hardware =
            65.0 * doublings(self.gigahertz, 1.0) + 34.0 * doublings(self.free_gib, 0.125);
        let power = self.battery.map_or(1.0, |charge| 0.05 + 0.7 * charge.clamp(0.0, 1.0));
        ((hardware * power) as u8).clamp(1, 99)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weight(gigahertz: f32, free_gib: f32, battery: Option<f32>) -> u8 {
        Machine { gigahertz, free_gib, battery }.weight()
    }

    #[test]
    fn more_cpu_memory_and_charge_each_weigh_more() {
        let laptop = weight(12.0, 2.0, Some(0.5));
        assert!(weight(24.0, 2.0, Some(0.5)) > laptop);
        assert!(weight(12.0, 4.0, Some(0.5)) > laptop);
        assert!(weight(12.0, 2.0, Some(0.9)) > laptop);
        assert!(weight(12.0, 2.0, None) > weight(12.0, 2.0, Some(1.0)));
    }

    #[test]
    fn a_measured_weight_can_always_host() {
        assert_eq!(weight(0.0, 0.0, Some(0.0)), 1);
        assert_eq!(weight(1e6, 1e6, None), 99);
        assert!((1..=99).contains(&measure(None)));
    }
}

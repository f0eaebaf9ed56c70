//! Bots as child processes, which can be killed for real. They talk only on loopback.

use anyhow::{Context, Result};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// A process that ends with its handle, and with this process however that ends.
pub struct Bot(Child);

impl Bot {
    /// Starts this program again. `on_line` gets each line that it prints, on a thread of its own.
    pub fn spawn(
        configure: impl FnOnce(&mut Command),
        mut on_line: impl FnMut(String) + Send + 'static,
    ) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        configure(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        // Ctrl-C is for the parent, which then ends its children.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command.spawn().context("can't start a bot")?;
        let lines = BufReader::new(child.stdout.take().context("a bot has no output")?).lines();
        std::thread::spawn(move || lines.map_while(Result::ok).for_each(&mut on_line));
        Ok(Self(child))
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }

    pub fn kill(&mut self) {
        _ = self.0.kill();
    }

    /// Asks it to leave in good order.
    pub fn terminate(&mut self) {
        #[cfg(unix)]
        if !self.has_ended() {
            let pid = nix::unistd::Pid::from_raw(self.0.id() as i32);
            _ = nix::sys::signal::kill(pid, nix::sys::signal::SIGTERM);
        }
        #[cfg(not(unix))]
        drop(self.0.stdin.take());
    }

    /// The CPU time of all its threads. Only Linux tells.
    pub fn cpu_time(&self) -> Option<Duration> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0.id())).ok()?;
        let user_and_system = stat.rsplit(')').next()?.split_whitespace().skip(11).take(2);
        let hundredths: Option<u64> = user_and_system.map(|field| field.parse::<u64>().ok()).sum();
        Some(Duration::from_millis(hundredths? * 10))
    }

    pub fn peak_rss_mb(&self) -> Option<f64> {
        peak_rss_mb(self.0.id())
    }
}

impl Drop for Bot {
    fn drop(&mut self) {
        self.kill();
        _ = self.0.wait();
    }
}

/// The most memory that a process has had resident. Only Linux tells.
pub fn peak_rss_mb(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some((line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0).round())
}

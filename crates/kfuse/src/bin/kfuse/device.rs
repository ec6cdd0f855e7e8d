//! Choosing and opening the device that `--device` names.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use kfuse::Compiler;
use kfuse::runtime::{Device, DeviceError};

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct DeviceArgs {
    /// Where to run: host, opencl[:N] or cuda[:N]
    #[arg(long, default_value = "host")]
    device: Name,
    /// Stop a run on the host after this long, and name the launch
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
}

/// A device's name, with its number among those of its kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Name {
    Host,
    OpenCl(usize),
    Cuda(usize),
}

/// What matters about a run on the host. Other devices run in one way only.
#[derive(Clone, Copy)]
pub enum Purpose {
    Speed,
    Check(#[cfg_attr(not(feature = "host"), expect(dead_code))] Order),
}

/// An order of groups and work-items.
#[derive(Clone, Copy)]
pub enum Order {
    Forward,
    Reversed,
    Shuffled,
    /// Groups side by side on all cores. Only a run in a stated order repeats a race's results.
    Concurrent,
}

impl DeviceArgs {
    pub fn open(&self, purpose: Purpose, compiler: &Compiler) -> Result<Box<dyn Device>, Failure> {
        self.open_counting(purpose, compiler, None)
    }

    /// As [`open`](Self::open). The host adds the work-items that it runs to `progress`.
    #[cfg_attr(not(feature = "host"), expect(unused_variables))]
    pub fn open_counting(
        &self,
        purpose: Purpose,
        compiler: &Compiler,
        progress: Option<Arc<AtomicU64>>,
    ) -> Result<Box<dyn Device>, Failure> {
        if self.time_limit.is_some() && self.device != Name::Host {
            return Err(Failure::input(
                "--time-limit needs `--device host`, since a driver's kernel cannot be stopped",
            ));
        }
        match self.device {
            #[cfg(feature = "host")]
            Name::Host => {
                let mut host = kfuse::host::Host::new(purpose.mode());
                (host.time_limit, host.progress) = (self.time_limit, progress);
                Ok(Box::new(host))
            }
            other => Ok(other.open(compiler)?),
        }
    }

    /// The host, with no time limit.
    pub fn host() -> Self {
        Self {
            device: Name::Host,
            time_limit: None,
        }
    }

    pub fn is_host(&self) -> bool {
        self.device == Name::Host
    }

    /// The orders in which the device can run.
    pub fn orders(&self) -> &'static [Order] {
        match self.device {
            Name::Host => &[Order::Forward, Order::Reversed, Order::Shuffled],
            _ => &[Order::Forward],
        }
    }
}

impl Name {
    // Which parameters and arms are used depends on the features.
    #[allow(unused_variables, unreachable_patterns)]
    pub fn open(self, compiler: &Compiler) -> Result<Box<dyn Device>, DeviceError> {
        match self {
            #[cfg(feature = "host")]
            Self::Host => Ok(Box::new(kfuse::host::Host::default())),
            #[cfg(feature = "opencl")]
            Self::OpenCl(number) => {
                let device = kfuse::runtime::OpenCl::open(number)?;
                Ok(Box::new(match compiler.disk() {
                    Some(disk) => device.with_cache(Arc::new(disk.clone())),
                    None => device,
                }))
            }
            #[cfg(feature = "cuda")]
            Self::Cuda(number) => Ok(Box::new(kfuse::runtime::Cuda::open(number)?)),
            _ => Err(DeviceError::Unavailable(format!(
                "the device `{0}` is left out of this build: turn on the cargo feature `{0}`",
                self.kind()
            ))),
        }
    }

    fn kind(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::OpenCl(_) => "opencl",
            Self::Cuda(_) => "cuda",
        }
    }
}

#[cfg(feature = "host")]
impl Purpose {
    fn mode(self) -> kfuse::host::Mode {
        use kfuse::host::{Mode, Order as HostOrder};
        match self {
            Self::Speed => Mode::Fast,
            Self::Check(Order::Forward) => Mode::Check(HostOrder::Forward),
            Self::Check(Order::Reversed) => Mode::Check(HostOrder::Reversed),
            // The seed is fixed, so that a failure can be had again.
            Self::Check(Order::Shuffled) => Mode::Check(HostOrder::Shuffled(1)),
            Self::Check(Order::Concurrent) => Mode::Check(HostOrder::Concurrent),
        }
    }
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, number) = text.split_once(':').unwrap_or((text, "0"));
        match (kind, number.parse()) {
            ("host", Ok(0)) => Ok(Self::Host),
            ("opencl", Ok(number)) => Ok(Self::OpenCl(number)),
            ("cuda", Ok(number)) => Ok(Self::Cuda(number)),
            _ => Err("expected host, opencl[:N] or cuda[:N]; `kfuse info` lists the devices"),
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str(self.kind()),
            Self::OpenCl(number) | Self::Cuda(number) => write!(f, "{}:{number}", self.kind()),
        }
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Forward => "forward",
            Self::Reversed => "reversed",
            Self::Shuffled => "shuffled",
            Self::Concurrent => "concurrent",
        })
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().map(Duration::try_from_secs_f64);
    let duration = duration.and_then(Result::ok).filter(|it| !it.is_zero());
    duration.ok_or("expected a number of seconds above 0")
}

//! Runs the sides of a check on one device, with progress shown and on all cores.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::thread;

use kfuse::runtime::{Device, DeviceError};
use kfuse::{Options, Plan, Step};

use crate::data::{Data, LoadArgs};
use crate::device::{DeviceArgs, Order, Purpose};
use crate::failure::Failure;
use crate::input::Input;
use crate::pair::{Externals, Pair};
use crate::terminal;

/// As large as the main thread's, since the host compiles on the thread that runs a plan.
const STACK_BYTES: usize = 8 << 20;

/// A plan, compiled unfused and fused for a device.
pub struct Runs<'a> {
    pub input: &'a Input,
    pub device: &'a DeviceArgs,
    pub description: String,
    pub options: Options,
    pub pair: Pair,
}

impl<'a> Runs<'a> {
    pub fn new(
        input: &'a Input,
        device: &'a DeviceArgs,
        options: Options,
        load: &LoadArgs,
    ) -> Result<Self, Failure> {
        let opened = device.open(Purpose::Check(Order::Forward), &input.compiler)?;
        let options = options.suited_to(&*opened)?;
        Ok(Self {
            input,
            device,
            description: opened.description(),
            pair: Pair::new(input, &options, load, Externals::Imitate)?,
            options,
        })
    }

    pub fn open(
        &self,
        order: Order,
        count: Option<&Arc<AtomicU64>>,
    ) -> Result<Box<dyn Device>, Failure> {
        (self.device).open_counting(Purpose::Check(order), &self.input.compiler, count.cloned())
    }

    pub fn unfused(&self, order: Order) -> Result<Data, Failure> {
        let explain = |error| self.input.device_failure(self.pair.in_own_terms(error));
        self.one("the unfused plan", &self.pair.unfused, order, explain)
    }

    /// The results of any plan that has the pair's inputs. `explain` words a failed run.
    pub fn one(
        &self,
        name: &str,
        plan: &Plan,
        order: Order,
        explain: impl FnOnce(DeviceError) -> Failure,
    ) -> Result<Data, Failure> {
        terminal::with_count(format!("Running {name}"), items(&plan.steps), |count| {
            let outcome = self.pair.start(&*self.open(order, Some(count))?, plan);
            Ok(outcome.map_err(explain)?.1)
        })
    }

    /// The fused plan's results in each of the device's orders, which run side by side.
    pub fn fused(&self) -> Result<Vec<(Order, Data)>, Failure> {
        let (plan, orders) = (&self.pair.fused, self.device.orders());
        let total = items(&plan.steps).saturating_mul(orders.len() as u64);
        terminal::with_count("Running the fused plan", total, |count| {
            let run = |order| {
                let outcome = self.pair.start(&*self.open(order, Some(count))?, plan);
                let within = |error| Failure::from(error).within(self.name_fused(order));
                Ok((order, outcome.map_err(within)?.1))
            };
            thread::scope(|scope| {
                let start = |&order| {
                    let thread = thread::Builder::new().stack_size(STACK_BYTES);
                    thread.spawn_scoped(scope, move || run(order))
                };
                let threads: Result<Vec<_>, _> = orders.iter().map(start).collect();
                let threads = threads.map_err(Failure::broken)?.into_iter();
                let outcomes = threads.map(|it| it.join());
                (outcomes.map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
                    .collect()
            })
        })
    }

    /// What messages call a run of the fused plan.
    pub fn name_fused(&self, order: Order) -> String {
        match self.device.orders() {
            [_] => "fused plan".to_owned(),
            _ => format!("fused plan in {order} order"),
        }
    }

    /// The results of `run`, on all cores if they turn out `as_expected`. If they do not, or it
    /// fails, the host runs it again in order, so that what the user is told can be had again.
    pub fn reference(
        &self,
        run: impl Fn(Order) -> Result<Data, Failure>,
        as_expected: impl FnOnce(&Data) -> bool,
    ) -> Result<Data, Failure> {
        let quick = self.device.is_host().then(|| run(Order::Concurrent).ok());
        let quick = quick.flatten().filter(as_expected);
        quick.map_or_else(|| run(Order::Forward), Ok)
    }
}

/// The work-items of all launches, with loops multiplied out.
fn items(steps: &[Step]) -> u64 {
    let of = |step: &Step| match step {
        Step::Launch(launch) => launch
            .global
            .iter()
            .fold(1, |all, &it| it.saturating_mul(all)),
        Step::Repeat { count, body } => items(body).saturating_mul(*count),
        _ => 0,
    };
    steps.iter().map(of).fold(0, u64::saturating_add)
}

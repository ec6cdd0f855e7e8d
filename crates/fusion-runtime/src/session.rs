//! An executable together with memory for its buffers.

use std::rc::Rc;
use std::time::Duration;

use fusion_plan::{BufferId, Number, Plan, ScalarId, Step};

use crate::driver::{Driver, Result};
use crate::executable::{Binding, check_size};
use crate::{DeviceError, Executable, External, Memory, Session, walk};

struct Loaded<D: Driver> {
    executable: Executable<D>,
    binding: Binding<D>,
    /// Held apart from the plan, so that an external step can be lent the whole session.
    steps: Rc<[Step]>,
}

pub(crate) fn load<D: Driver>(driver: &D, plan: &Plan) -> Result<Box<dyn Session>> {
    let executable = Executable::new(driver, plan)?;
    let variables = driver.variables(&executable.programs, plan)?;
    let allocate = |(index, buffer): (usize, &fusion_plan::Buffer)| {
        if let Some((_, memory)) = variables.iter().find(|(id, _)| id.0 == index) {
            return Ok(memory.clone());
        }
        let memory = driver.allocate(buffer.bytes());
        memory.map_err(|error| {
            error.within(format_args!(
                "buffer `{}` of {} bytes",
                buffer.name,
                buffer.bytes()
            ))
        })
    };
    let buffers = plan.buffers.iter().enumerate().map(allocate);
    let binding = executable.binding(buffers.collect::<Result<_>>()?)?;
    Ok(Box::new(Loaded {
        executable,
        binding,
        steps: plan.steps.as_slice().into(),
    }))
}

impl<D: Driver> Loaded<D> {
    fn memory(&self, buffer: BufferId) -> Result<&Memory<D>> {
        let memory = self.binding.buffers.get(buffer.0);
        memory
            .ok_or_else(|| DeviceError::BadPlan(format!("there is no buffer with id {}", buffer.0)))
    }

    /// Returns the scalar's old value.
    fn replace_scalar(&mut self, scalar: ScalarId, value: Number) -> Result<Number> {
        let slot = self.executable.plan.scalars.get_mut(scalar.0);
        let slot = slot.ok_or_else(|| {
            DeviceError::BadPlan(format!("there is no scalar with id {}", scalar.0))
        })?;
        Ok(std::mem::replace(&mut slot.value.number, value))
    }

    fn rebind(&mut self) -> Result<()> {
        self.binding = self.executable.binding(self.binding.buffers.clone())?;
        Ok(())
    }
}

impl<D: Driver> Session for Loaded<D> {
    fn write(&mut self, buffer: BufferId, bytes: &[u8]) -> Result<()> {
        let memory = self.memory(buffer)?;
        check_size(&self.executable.plan.buffers[buffer.0], bytes.len() as u64)?;
        self.executable.driver.write(memory, bytes)
    }

    fn read(&mut self, buffer: BufferId) -> Result<Vec<u8>> {
        self.executable.driver.read(self.memory(buffer)?)
    }

    fn set_scalar(&mut self, scalar: ScalarId, value: Number) -> Result<()> {
        let old = self.replace_scalar(scalar, value)?;
        self.rebind().or_else(|refusal| {
            // Earlier launches may have taken the value that a later one refused.
            self.replace_scalar(scalar, old)?;
            self.rebind().and(Err(refusal))
        })
    }

    fn run(&mut self) -> Result<Duration> {
        self.executable.refuse_externals()?;
        self.run_with(&mut |_, _| Ok(()))
    }

    fn run_with(&mut self, external: &mut External<'_>) -> Result<Duration> {
        let (driver, steps) = (self.executable.driver.clone(), self.steps.clone());
        driver.time(|| {
            walk(&steps, |number, step, rounds| match step {
                Step::External { name, .. } => external(name, self),
                _ => self.executable.enqueue(&self.binding, number, step, rounds),
            })
        })
    }
}

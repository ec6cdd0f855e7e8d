//! The client's queues.

use std::sync::Arc;

use opencl_sys::{
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, cl_command_queue_properties,
};

use crate::device::Facts;
use crate::driver::{Context, Device, Queue};

/// What never changes about a queue.
pub struct Lane {
    pub queue: Queue,
    pub context: Context,
    pub device: Device,
    pub facts: Arc<Facts>,
    pub properties: cl_command_queue_properties,
}

pub struct QueueState {
    pub lane: Arc<Lane>,
    /// The client's references.
    pub references: u32,
    /// Why its commands are not recorded, if they are not.
    pub objection: Option<&'static str>,
    /// For early completion: this rises with each command that was not reported complete at once,
    /// and `drained` is a value of it up to which all such have ended.
    pub truthful: u64,
    pub drained: u64,
}

impl Lane {
    pub fn is_in_order(&self) -> bool {
        self.properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
    }

    pub fn is_profiling(&self) -> bool {
        self.properties & CL_QUEUE_PROFILING_ENABLE != 0
    }
}

impl QueueState {
    pub fn new(lane: Lane) -> Self {
        Self {
            objection: lane.facts.target.as_ref().err().copied(),
            lane: Arc::new(lane),
            references: 1,
            truthful: 0,
            drained: 0,
        }
    }
}

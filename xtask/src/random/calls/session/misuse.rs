//! Calls with wrong arguments. Each error must come from its own call, and harm no other command.
//!
//! They use objects of their own, so that nothing races if a driver accepts one after all.

use std::sync::Once;

use super::Session;
use crate::random::calls::binding::{
    Argument, Calls, Command, Handle, Kind, Place, Region, Waits, cl, query, query_into, status,
};
use crate::random::calls::kernels::{AFFINE, FIXED, Kernel, MIRROR, Origin};
use crate::random::calls::phrase::{PAGE_BYTES as BYTES, PAGE_WORDS as WORDS, Storage};

const NO_BUFFER: Handle = Handle::null(Kind::Buffer);
const NO_EVENT: Handle = Handle::null(Kind::Event);

/// Makes right objects for a wrong call, and releases them afterwards.
struct Bench<'a> {
    calls: &'a mut Calls,
    program: Handle,
    queue: Handle,
    in_order: bool,
    /// Of a page.
    buffer: Handle,
    made: Vec<Handle>,
}

const MISUSES: &[fn(&mut Bench<'_>)] = &[
    // Ranges
    |it| it.launch(&AFFINE, 0, &[], &[WORDS], &[]),
    |it| it.launch(&AFFINE, 4, &[], &[WORDS, 1, 1, 1], &[]),
    |it| it.launch(&AFFINE, 1, &[], &[WORDS], &[48]),
    |it| it.launch(&AFFINE, 1, &[], &[1 << 20], &[1 << 20]),
    |it| it.launch(&AFFINE, 1, &[], &[0], &[]),
    |it| it.launch(&AFFINE, 1, &[], &[], &[]),
    |it| it.launch(&FIXED, 1, &[], &[WORDS], &[32]),
    // Kernels
    |it| it.enqueue(&Command::launch(Handle::null(Kind::Kernel), WORDS)),
    |it| {
        let kernel = it.kernel(&AFFINE, 2);
        it.enqueue(&Command::launch(kernel, WORDS));
    },
    |it| {
        let kernel = it.kernel(&MIRROR, 2);
        it.calls.set_argument(kernel, 2, &Argument::Local(1 << 30));
        it.enqueue(&grouped(kernel));
    },
    |it| it.set(&AFFINE, 3, &Argument::Value(vec![0; 4])),
    |it| it.set(&AFFINE, 2, &Argument::Value(vec![0; 8])),
    |it| it.set(&AFFINE, 2, &Argument::Local(4)),
    |it| it.set(&MIRROR, 2, &Argument::Local(0)),
    |it| it.set(&MIRROR, 2, &Argument::Value(vec![0; 4])),
    |it| {
        // An argument that was refused is still not set.
        let kernel = it.kernel(&AFFINE, 2);
        it.calls
            .set_argument(kernel, 2, &Argument::Value(vec![0; 2]));
        it.enqueue(&Command::launch(kernel, WORDS));
    },
    |it| {
        let queue = it.calls.queue(it.calls.driver.foreign, 0);
        it.queue = it.keep(queue);
        it.launch(&AFFINE, 1, &[], &[WORDS], &[]);
    },
    |it| {
        it.queue = Handle::null(Kind::Queue);
        it.launch(&AFFINE, 1, &[], &[WORDS], &[]);
        it.calls.flush(it.queue);
        it.calls.finish(it.queue);
    },
    // Wait lists
    |it| it.launch_after(Waits::NoList),
    |it| it.launch_after(Waits::NoCount),
    |it| it.launch_after(Waits::List(&[NO_EVENT])),
    |it| it.launch_after(Waits::List(&[it.buffer])),
    |it| {
        let event = it.user_event(it.calls.driver.foreign, cl::CL_COMPLETE);
        it.launch_after(Waits::List(&[event]));
    },
    |it| it.enqueue_after(&fill(it.place(0, BYTES), 4), Waits::NoList),
    |it| it.enqueue_after(&Command::Marker, Waits::List(&[NO_EVENT])),
    |it| it.enqueue_after(&Command::Barrier, Waits::NoList),
    // Fills and copies
    |it| it.enqueue(&fill(it.place(4, BYTES), 4)),
    |it| it.enqueue(&fill(it.place(2, 8), 4)),
    |it| it.enqueue(&fill(it.place(0, 6), 4)),
    |it| it.enqueue(&fill(it.place(0, 12), 3)),
    |it| it.enqueue(&fill(it.place(0, 256), 256)),
    |it| it.enqueue(&fill(it.place(0, 8), 0)),
    |it| it.enqueue(&fill(Place::Buffer(NO_BUFFER, 0, 8), 4)),
    |it| {
        let foreign = it.new_buffer(it.calls.driver.foreign, 0);
        it.enqueue(&fill(Place::Buffer(foreign, 0, 8), 4));
        it.copy(Place::Buffer(foreign, 0, 8), it.place(0, 8));
    },
    |it| it.copy(it.place(0, 64), it.place(32, 64)),
    |it| it.copy(it.place(0, 64), it.place(BYTES - 32, 64)),
    |it| it.copy(it.place(0, 0), it.place(64, 0)),
    |it| it.copy(it.place(0, 8), Place::Buffer(NO_BUFFER, 0, 8)),
    |it| {
        let sub = it.calls.sub_buffer(it.buffer, 0, 512);
        it.keep(sub);
        it.enqueue(&fill(Place::Buffer(sub, 0, BYTES), 4));
    },
    // Transfers
    |it| it.read(it.place(8, BYTES)),
    |it| {
        let hidden = it.new_buffer(it.calls.driver.context, cl::CL_MEM_HOST_NO_ACCESS);
        it.read(Place::Buffer(hidden, 0, 8));
    },
    |it| {
        let (to, from) = (it.place(0, 8), Region::NULL);
        it.enqueue(&Command::Write {
            to,
            from,
            blocks: false,
        });
    },
    |it| {
        let (buffer, flags) = (it.buffer, cl::CL_MAP_READ);
        it.enqueue(&Command::Map {
            buffer,
            offset: BYTES,
            bytes: 8,
            flags,
            blocks: false,
        });
    },
    |it| {
        let region = it.calls.host_memory(8);
        it.enqueue(&Command::Unmap(it.buffer, region));
    },
    |it| {
        it.enqueue(&Command::Migrate(
            it.buffer,
            1 << 9 | cl::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED,
        ))
    },
    |it| {
        it.enqueue(&Command::Migrate(
            NO_BUFFER,
            cl::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED,
        ))
    },
    // USM
    |it| it.with_usm(|it, region| it.enqueue(&fill(Place::Usm(region.part(0, 12)), 3))),
    |it| it.with_usm(|it, region| it.enqueue(&fill(Place::Usm(region.part(0, 6)), 4))),
    |it| {
        it.with_usm(|it, region| {
            it.copy(
                Place::Usm(region.part(0, 64)),
                Place::Usm(region.part(32, 64)),
            )
        })
    },
    |it| it.with_usm(|it, region| it.copy(Place::Usm(region), Place::Usm(Region::NULL))),
    |it| it.with_usm(|it, region| it.set(&AFFINE, 3, &Argument::Usm(region))),
    // Objects
    |it| {
        let made = [
            it.calls.buffer(it.calls.driver.context, 0, 0, Region::NULL),
            it.calls.buffer(
                it.calls.driver.context,
                cl::CL_MEM_USE_HOST_PTR,
                8,
                Region::NULL,
            ),
            it.calls.sub_buffer(it.buffer, 512, BYTES),
            it.calls.sub_buffer(it.buffer, 4, 4),
            it.calls.kernel(it.program, "absent"),
            it.calls.clone_kernel(Handle::null(Kind::Kernel)),
            it.calls.queue(it.calls.driver.context, 1 << 20),
            it.calls.program_from_binary(&[1, 2, 3]),
        ];
        // Releasing null is one more error.
        it.made.extend(made);
    },
    |it| {
        it.kernel(&AFFINE, 0);
        it.calls.build(it.program, "-DSALT=9");
    },
    // Events
    |it| {
        it.calls.wait(&[]);
        it.calls.wait(&[NO_EVENT]);
        it.calls.retain(NO_EVENT);
        it.calls
            .note(format_args!("the status of null: {}", status(NO_EVENT)));
    },
    |it| {
        let event = it.user_event(it.calls.driver.context, cl::CL_COMPLETE);
        it.calls.set_status(event, cl::CL_COMPLETE);
    },
    |it| {
        let event = it.user_event(it.calls.driver.context, -7);
        it.calls.wait(&[event]);
    },
];

impl Session<'_> {
    pub fn misuse(&mut self) {
        let (program, queue) = (
            self.programs.get(Origin::Source),
            self.queue(self.current).handle,
        );
        let in_order = self.queue(self.current).in_order;
        static KNOWN: Once = Once::new();
        KNOWN.call_once(|| introduce(self.calls.driver.silently(), program));
        let with_events = self.commands_where(|it| it.event.is_some() && it.queue.is_some());
        let event = with_events.last().and_then(|&it| self.command(it).event);
        self.calls.is_misuse = true;
        match event {
            Some(event) if self.one_in(8) => misuse_event(&self.calls, event),
            _ => {
                let mut bench = Bench::new(&mut self.calls, program, queue);
                bench.in_order = in_order;
                MISUSES[self.rng.usize(..MISUSES.len())](&mut bench);
            }
        }
        self.calls.is_misuse = false;
    }
}

/// Makes the launches that the wrong ones resemble. A layer may leave the errors of a kernel's first
/// launch to the driver, and must find those of later ones itself.
fn introduce(mut calls: Calls, program: Handle) {
    let context = calls.driver.context;
    let queue = calls.queue(context, 0);
    let mut bench = Bench::new(&mut calls, program, queue);
    bench.enqueue(&fill(bench.place(0, BYTES), 4));
    bench.calls.finish(queue);
    for kernel in [&AFFINE, &MIRROR, &FIXED] {
        let handle = bench.kernel(kernel, kernel.parameters.len());
        bench.enqueue(&grouped(handle));
        bench.calls.finish(queue);
    }
    bench.launch(&AFFINE, 1, &[], &[WORDS], &[]);
    bench.calls.finish(queue);
    bench.keep(queue);
}

/// The event of a command may be a user event of the layer's, which must not show.
fn misuse_event(calls: &Calls, event: Handle) {
    calls.set_status(event, cl::CL_COMPLETE);
    calls.on_event(event, 17, Box::new(|_, _| ()));
    let answers = [
        query(event, 0x7777),
        query_into(event, cl::CL_EVENT_COMMAND_TYPE, 2),
        query_into(event, cl::CL_EVENT_COMMAND_QUEUE, 4),
        query_into(event, cl::CL_EVENT_COMMAND_EXECUTION_STATUS, 1),
    ];
    calls.note(format_args!(
        "wrong queries of {event:?}: {:?}",
        answers.map(|it| it.code)
    ));
}

fn fill(to: Place, pattern_bytes: usize) -> Command {
    let pattern = vec![7; pattern_bytes];
    Command::Fill { to, pattern }
}

fn grouped(kernel: Handle) -> Command {
    Command::Launch {
        kernel,
        dimensions: 1,
        offset: vec![0],
        global: vec![WORDS],
        local: vec![64],
    }
}

impl Drop for Bench<'_> {
    fn drop(&mut self) {
        for &object in &self.made {
            self.calls.release(object);
        }
    }
}

impl<'a> Bench<'a> {
    fn new(calls: &'a mut Calls, program: Handle, queue: Handle) -> Self {
        let buffer = calls.buffer(calls.driver.context, 0, BYTES, Region::NULL);
        Self {
            calls,
            program,
            queue,
            in_order: true,
            buffer,
            made: vec![buffer],
        }
    }

    fn keep(&mut self, object: Handle) -> Handle {
        self.made.push(object);
        object
    }

    fn new_buffer(&mut self, context: Handle, flags: u64) -> Handle {
        let buffer = self.calls.buffer(context, flags, BYTES, Region::NULL);
        self.keep(buffer)
    }

    fn user_event(&mut self, context: Handle, status: i32) -> Handle {
        let event = self.calls.user_event(context);
        self.calls.set_status(event, status);
        self.keep(event)
    }

    /// With so many of its arguments set, of two buffers and an integer or a tile.
    fn kernel(&mut self, kernel: &Kernel, set: usize) -> Handle {
        let handle = self.calls.kernel(self.program, kernel.name);
        let memory = Argument::Buffer(self.buffer);
        let third = if *kernel == MIRROR {
            Argument::Local(256)
        } else {
            Argument::Value(vec![0; 4])
        };
        let arguments = [&memory, &memory, &third];
        for (index, argument) in arguments.into_iter().enumerate().take(set) {
            self.calls.set_argument(handle, index, argument);
        }
        self.keep(handle)
    }

    fn with_usm(&mut self, misuse: impl FnOnce(&mut Self, Region)) {
        if self.calls.driver.has_usm() {
            let region = self.calls.allocate_usm(Storage::DeviceUsm, BYTES);
            misuse(self, region);
            self.calls.free_usm(region);
        }
    }

    fn place(&self, offset: usize, bytes: usize) -> Place {
        Place::Buffer(self.buffer, offset, bytes)
    }

    fn set(&mut self, kernel: &Kernel, index: usize, argument: &Argument) {
        let kernel = self.kernel(kernel, 0);
        self.calls.set_argument(kernel, index, argument);
    }

    fn launch(
        &mut self,
        kernel: &Kernel,
        dimensions: u32,
        offset: &[usize],
        global: &[usize],
        local: &[usize],
    ) {
        let command = Command::Launch {
            kernel: self.kernel(kernel, kernel.parameters.len()),
            dimensions,
            offset: offset.into(),
            global: global.into(),
            local: local.into(),
        };
        self.enqueue(&command);
    }

    fn launch_after(&mut self, waits: Waits<'_>) {
        let kernel = self.kernel(&AFFINE, 3);
        self.enqueue_after(&Command::launch(kernel, WORDS), waits);
    }

    fn copy(&mut self, to: Place, from: Place) {
        self.enqueue(&Command::Copy { to, from });
    }

    fn read(&mut self, from: Place) {
        let to = self.calls.host_memory(BYTES);
        self.enqueue(&Command::Read {
            to,
            from,
            blocks: false,
        });
    }

    fn enqueue(&mut self, command: &Command) {
        self.enqueue_after(command, Waits::List(&[]));
    }

    fn enqueue_after(&mut self, command: &Command, waits: Waits<'_>) {
        // Intel's runtime for CPUs frees a command whose wait list it refuses. An out-of-order queue
        // then runs it all the same, and its event crashes the process at exit.
        let is_right = matches!(waits, Waits::List([]));
        if !is_right && !self.in_order {
            let queue = self.calls.queue(self.calls.driver.context, 0);
            self.queue = self.keep(queue);
        }
        let enqueued = self.calls.enqueue(self.queue, command, waits, is_right);
        self.made.extend(enqueued.event);
    }
}

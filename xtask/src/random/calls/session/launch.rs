//! Launches, and the ways in which clients treat kernel objects around them.

use std::time::Instant;

use super::memory::{Use, View};
use super::{PATIENCE, Session};
use crate::random::calls::binding::{Argument, Command, Handle, Kind, Place};
use crate::random::calls::kernels::{self, Origin, Parameter};
use crate::random::calls::phrase::{Access, Launch, PAGE_WORDS, Pages, Range, Role, Storage, pick};

/// A kernel that is kept between launches.
pub struct KernelObject {
    pub handle: Handle,
    /// What has been set.
    arguments: Vec<Argument>,
}

impl Session<'_> {
    /// `parts` has a view for each part of the phrase.
    pub fn launch(&mut self, launch: Launch, parts: &[View], width: usize, uses: &[Use]) {
        let words = width * PAGE_WORDS;
        let (offset, global, local) = match launch.range {
            Range::Free => (vec![], vec![words], vec![]),
            Range::Groups(size) => (vec![0], vec![words], vec![size]),
            Range::Offset => (vec![64], vec![words - 64], vec![64]),
            Range::Ragged => (vec![], vec![words - 3], vec![]),
            Range::Plane => (vec![], vec![32, words / 32], vec![]),
        };
        let parameters = launch.kernel.parameters.iter();
        let arguments: Vec<_> = parameters
            .map(|&it| self.argument(it, launch, parts, words, local.first().copied()))
            .collect();

        let key = (launch.origin, launch.kernel.name);
        let (mut kernel, own_program) = match self.kernels.remove(&key) {
            Some(kernel) => (kernel, None),
            None => self.new_kernel(launch),
        };
        for (index, argument) in arguments.iter().enumerate() {
            if kernel.arguments.get(index) != Some(argument) || self.noise(2) {
                self.calls.set_argument(kernel.handle, index, argument);
            }
        }
        kernel.arguments = arguments;
        if self.noise(8) {
            let original = kernel.handle;
            kernel.handle = self.calls.clone_kernel(original);
            self.spoil(original, &mut kernel.arguments.clone());
            self.calls.release(original);
        }

        let command = Command::Launch {
            kernel: kernel.handle,
            dimensions: global.len() as u32,
            offset,
            global,
            local,
        };
        self.submit(&command, uses);
        if self.noise(5) {
            self.spoil(kernel.handle, &mut kernel.arguments);
        }
        if let Some(program) = own_program {
            self.calls.release(program);
        }
        if own_program.is_some() || self.one_in(3) {
            self.calls.release(kernel.handle);
        } else {
            self.kernels.insert(key, kernel);
        }
    }

    /// Now and then it has a program of its own, which the caller releases.
    fn new_kernel(&mut self, launch: Launch) -> (KernelObject, Option<Handle>) {
        let own = (launch.origin == Origin::Binary && self.noise(40)).then(|| {
            let program = self.calls.program_from_binary(self.programs.binary());
            self.note_new_count(program);
            self.calls.build(program, launch.origin.options());
            program
        });
        let program = own.unwrap_or_else(|| self.programs.get(launch.origin));
        let handle = self.calls.kernel(program, launch.kernel.name);
        self.note_new_count(handle);
        let has_pointers = launch.kernel.takes(Parameter::Pointers);
        // SYCL sets the flags on every kernel.
        if has_pointers || self.calls.driver.has_usm() && self.noise(8) {
            self.calls.allow_indirect_access(handle);
        }
        let arguments = Vec::new();
        (KernelObject { handle, arguments }, own)
    }

    /// Gives a kernel other arguments, which a launch that is enqueued already must not see.
    fn spoil(&mut self, kernel: Handle, arguments: &mut [Argument]) {
        for (index, argument) in arguments.iter_mut().enumerate() {
            *argument = match argument {
                Argument::Value(bytes) | Argument::Pointers(bytes, _) => {
                    Argument::Value(vec![0x11; bytes.len()])
                }
                Argument::Local(_) => Argument::Local(4),
                _ => Argument::Buffer(Handle::null(Kind::Buffer)),
            };
            self.calls.set_argument(kernel, index, argument);
        }
    }

    fn argument(
        &mut self,
        parameter: Parameter,
        launch: Launch,
        parts: &[View],
        words: usize,
        group: Option<usize>,
    ) -> Argument {
        let memory = |part: usize| match parts[part].place {
            Place::Buffer(buffer, ..) => Argument::Buffer(buffer),
            Place::Usm(region) => Argument::Usm(region),
        };
        let k = launch.integer;
        match parameter {
            Parameter::Out => memory(launch.out),
            Parameter::First => memory(launch.first),
            Parameter::Second => memory(launch.second),
            Parameter::Optional if launch.has_optional => memory(launch.second),
            Parameter::Optional if self.rng.bool() => Argument::Nothing,
            Parameter::Optional => Argument::Buffer(Handle::null(Kind::Buffer)),
            Parameter::Integer => Argument::Value(k.to_ne_bytes().into()),
            Parameter::Length => Argument::Value((words as u32).to_ne_bytes().into()),
            Parameter::Float => {
                let quarters = f32::from(self.rng.u8(..));
                Argument::Value((quarters / 4.0).to_ne_bytes().into())
            }
            Parameter::Tile => Argument::Local(4 * group.expect("its groups are stated")),
            Parameter::Vector => Argument::Value([k, 2, !k, k >> 3].map(u32::to_ne_bytes).concat()),
            Parameter::Record => {
                let s: f32 = pick(&mut self.rng, &[0.25, 3.5]);
                let fields: [(usize, &[u8]); 6] = [
                    (0, &[(k % 5) as u8]),
                    (4, &k.to_ne_bytes()),
                    (8, &0x0ff0u16.to_ne_bytes()),
                    (12, &s.to_ne_bytes()),
                    (16, &[3]),
                    (24, &(u64::from(k) << 30).to_ne_bytes()),
                ];
                Argument::Value(self.padded(&fields))
            }
            Parameter::Pointers => {
                let regions = [launch.out, launch.first].map(|part| {
                    self.hide(parts[part]);
                    match parts[part].place {
                        Place::Usm(region) => region,
                        Place::Buffer(..) => unreachable!("a sound phrase gives it USM"),
                    }
                });
                let [out, a] = regions.map(|it| it.address().to_ne_bytes());
                let fields: [(usize, &[u8]); 4] =
                    [(0, &[1]), (8, &out), (16, &k.to_ne_bytes()), (24, &a)];
                Argument::Pointers(self.padded(&fields), regions)
            }
        }
    }

    /// A struct of 32 bytes with these fields at these offsets, and garbage between them.
    fn padded(&mut self, fields: &[(usize, &[u8])]) -> Vec<u8> {
        let mut bytes = vec![0; 32];
        self.rng.fill(&mut bytes);
        for (offset, field) in fields {
            bytes[*offset..][..field.len()].copy_from_slice(field);
        }
        bytes
    }

    /// Builds one program twice with different options, and launches its kernel after each build.
    pub fn rebuild(&mut self) {
        let role = Role {
            storage: Storage::Buffer,
            pages: 1,
            starts_defined: true,
        };
        let view = self.cast(role, &[]);
        let Some(buffer) = view.buffer() else { return };
        let program = self.calls.program_from_source(kernels::SOURCE);
        for options in ["-DONLY_AFFINE -DSALT=4", "-DONLY_AFFINE -DSALT=5"] {
            // A driver lets go of the earlier kernel some time after its last launch.
            let (start, silent) = (Instant::now(), self.calls.driver.silently());
            while silent.build(program, options) != 0 {
                if start.elapsed() > PATIENCE {
                    self.give_up("a second build");
                }
                std::thread::yield_now();
            }
            let kernel = self.calls.only_kernel(program);
            let (memory, integer) = (Argument::Buffer(buffer), Argument::Value(vec![1; 4]));
            for (index, argument) in [&memory, &memory, &integer].into_iter().enumerate() {
                self.calls.set_argument(kernel, index, argument);
            }
            let uses = [Access::Read, Access::Overwrite].map(|it| view.used(Pages::all(1), it));
            for _ in 0..3 {
                self.submit(&Command::launch(kernel, PAGE_WORDS), &uses);
            }
            self.calls.release(kernel);
            self.read(view, true);
        }
        self.calls.release(program);
    }
}

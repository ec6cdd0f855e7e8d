//! Everything that is known before compiling and can change the result.
//!
//! A test lists the fields of the plan's types, so that a new one fails until it is covered.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use fusion_engine::KeyText;
use fusion_frontend::Task;
use fusion_plan::{Buffer, Content, Init, Plan, Scalar, Source, SourceKind, Step, Temporary};

use crate::Options;

/// Larger sources are compiled afresh, so that the front end gets to refuse absurd ones unread.
const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// What clang reads from the environment.
const CLANG_VARIABLES: [&str; 4] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "CCC_OVERRIDE_OPTIONS",
];

/// A request. Two are equal only if all their bytes are, so nothing rests on a hash in memory.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Key {
    request: Vec<u8>,
    sources: Vec<Arc<[u8]>>,
}

/// Skips the sources' bytes: comparing them is several times quicker than hashing them.
impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.request.hash(state);
    }
}

impl Key {
    /// The key of a request, or `None` if one of its sources cannot be read.
    pub fn new(plan: &Plan, options: &Options) -> Option<Self> {
        let Plan {
            target,
            arch,
            sources,
            scalars,
            buffers,
            steps,
            ..
        } = plan;
        let mut text = Text::default();
        text.add(("plan", options, target, arch));
        text.add((sources.len(), scalars.len(), buffers.len()));
        let sources = sources.iter().map(|source| text.source(source));
        let sources = sources.collect::<Option<_>>()?;
        for Scalar {
            name,
            value,
            set_by,
            ..
        } in scalars
        {
            text.add((name, value.ty, set_by));
        }
        buffers.iter().for_each(|buffer| text.buffer(buffer));
        text.steps(steps);
        Some(Self {
            request: text.0.bytes,
            sources,
        })
    }

    /// The key of a source's translation, or `None` if it cannot be read.
    pub fn of_translation(task: Task) -> Option<Self> {
        let mut text = Text::default();
        let backend = task.backend.map(|(target, arch)| (target.name(), arch));
        text.add(("translation", backend));
        Some(Self {
            sources: vec![text.source(task.source)?],
            request: text.0.bytes,
        })
    }

    /// The memory that it keeps alive.
    pub fn bytes(&self) -> usize {
        self.request.len() + self.sources.iter().map(|it| it.len()).sum::<usize>()
    }

    /// The key for the disk, which adds what stays the same only within a process: the build of
    /// kfuse, LLVM, and the outside tools and libraries. `None` if this build has no identity.
    pub fn lasting(&self) -> Option<Vec<u8>> {
        let mut text = Text::default();
        text.add((buildid::build_id()?, fusion_llvm::version()));
        text.add(CLANG_VARIABLES.map(env::var_os));
        for tool in crate::tools() {
            let metadata = tool.path.as_ref().and_then(|path| path.metadata().ok());
            text.add((tool.name, tool.path.map(PathBuf::into_os_string)));
            text.add(metadata.map(|it| (it.len(), it.modified().ok())));
        }
        text.add((&self.request, &self.sources));
        Some(text.0.bytes)
    }
}

/// Writes the parts of a key that a window's key does not have.
#[derive(Default)]
struct Text(KeyText);

impl Text {
    fn add(&mut self, value: impl Hash) {
        self.0.add(value);
    }

    /// `Path`'s own hash leaves out the separators.
    fn path(&mut self, path: &Path) {
        self.add(path.as_os_str());
    }

    fn source(&mut self, source: &Source) -> Option<Arc<[u8]>> {
        let Source {
            name,
            kind,
            content,
            options,
            ..
        } = source;
        self.add((name, kind, options, discriminant(content)));
        if matches!(
            kind,
            SourceKind::OpenCl | SourceKind::Cuda | SourceKind::Hip
        ) {
            // Relative paths lead to other headers from another folder.
            self.path(&env::current_dir().ok()?);
        }
        let bytes = match content {
            Content::Memory(bytes) => bytes.clone(),
            Content::File(path) => {
                self.path(path);
                let metadata = path.metadata().ok()?;
                (metadata.is_file() && metadata.len() <= MAX_SOURCE_BYTES).then_some(())?;
                fs::read(path).ok()?.into()
            }
        };
        self.add(bytes.len());
        Some(bytes)
    }

    fn buffer(&mut self, buffer: &Buffer) {
        let Buffer {
            name,
            ty,
            shape,
            init,
            temporary,
            symbol,
            source,
            ..
        } = buffer;
        self.add((symbol, source));
        self.add((name, ty, shape, discriminant(temporary), discriminant(init)));
        if let Temporary::Parts(parts) = temporary {
            self.add(parts);
        }
        match init {
            Init::Constant(number) => self.0.number(*number),
            Init::Random(range) => {
                self.add(range.is_some());
                for &(low, high) in range.iter() {
                    self.0.number(low);
                    self.0.number(high);
                }
            }
            // Compiling reads no file of data, and each result gets its own request's path.
            Init::File(_) => {}
            other => self.add(format!("{other:?}")),
        }
    }

    fn steps(&mut self, steps: &[Step]) {
        self.add(steps.len());
        for step in steps {
            self.add(discriminant(step));
            match step {
                Step::Launch(launch) => self.0.launch(launch),
                Step::Fill { buffer, value } => {
                    self.add(buffer);
                    self.0.number(*value);
                }
                Step::Copy { from, to } => self.add((from, to)),
                Step::Repeat { count, body } => {
                    self.add(count);
                    self.steps(body);
                }
                Step::External {
                    name,
                    reads,
                    writes,
                } => self.add((name, reads, writes)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fusion_plan::{
        Arg, BufferId, ElementType, Formula, Launch, Number, ScalarId, SourceId, Value,
    };
    use fusion_runtime::Hardware;
    use proptest::prelude::*;

    use super::*;
    use crate::options::DeviceArch;
    use crate::{Emit, Processor};

    const KNOBS: usize = 56;

    /// A request in which each knob sets one thing, and no two set the same.
    fn request(knobs: [bool; KNOBS]) -> (Plan, Options) {
        let mut knobs = knobs.into_iter();
        macro_rules! either {
            ($off:expr, $on:expr) => {
                if knobs.next().unwrap() { $on } else { $off }
            };
        }
        use ElementType::{F32, I32};
        let options = Options {
            target: either!(None, Some("nvptx".into())),
            arch: either!(Some("sm_80".into()), Some("sm_90".into())),
            emit: either!(Emit::Native, Emit::Llvm),
            fast_math: either!(false, true),
            unfused: either!(false, true),
            code_object_version: either!(None, Some(5)),
            profile: either!(None, Some(Processor::Gpu)),
            hardware: Some(Hardware::Cpu {
                cores: either!(2, 4),
            }),
            device: Some(DeviceArch {
                arch: either!("sm_80", "sm_90").into(),
                is_filled_in: false,
            }),
        };
        let mut plan = Plan::default();
        plan.target = either!(None, Some("nvptx".into()));
        plan.arch = either!(None, Some("sm_90".into()));
        let kind = either!(SourceKind::OpenCl, SourceKind::Cuda);
        let mut source = Source::from_memory(either!("a", "b"), kind, either!("one", "two"));
        source.options = either!(vec!["-DA".into(), "B".into()], vec!["-DAB".into()]);
        plan.add_source(source);
        let scalar = Value {
            number: Number::Int(1),
            ty: either!(None, Some(F32)),
        };
        plan.add_scalar(either!("s", "t"), scalar);
        let shape = either!(vec![2, 32], vec![32, 2]);
        let x = plan.add_buffer(either!("x", "w"), either!(F32, I32), shape);
        let [y, z] = ["y", "z"].map(|name| plan.add_buffer(name, F32, [64]));
        plan.scalars[0].set_by = either!(vec![], vec!["e".into()]);
        plan.buffers[0].symbol = either!(None, Some("x".into()));
        plan.buffers[0].source = either!(None, Some(SourceId(0)));
        let fresh = plan.add_buffer("fresh", F32, [1]);
        plan.buffers[fresh.0].init = either!(Init::Iota, Init::Undefined);
        plan.buffers[0].init = either!(Init::Iota, Init::Random(None));
        plan.buffers[1].init = Init::Constant(Number::Float(either!(0.0, -0.0)));
        plan.buffers[2].init = Init::Random(Some((Number::Int(0), Number::Int(either!(1, 2)))));
        plan.buffers[1].temporary = either!(Temporary::No, Temporary::Whole);
        plan.buffers[2].temporary = Temporary::Parts(vec![0..either!(1, 2), 8..9]);
        let view = Arg::Buffer {
            buffer: either!(x, y),
            offset: either!(0, 1),
        };
        let constant = Value {
            number: either!(Number::Int(0), Number::Float(0.0)),
            ty: either!(None, Some(F32)),
        };
        let mut launch = Launch::new(either!("k", "l"), either!(vec![64], vec![64, 1]));
        launch.source = either!(None, Some(SourceId(0)));
        launch.local = either!(None, Some(vec![8]));
        launch.offset = either!(vec![], vec![1]);
        launch.shared = either!(0, 4);
        launch.subgroup = either!(None, Some(32));
        launch.args = vec![
            view,
            constant.into(),
            ScalarId(either!(0, 1)).into(),
            Arg::Local(either!(4, 8)),
            either!(Arg::Null, Arg::Fields(Vec::new())),
            Arg::Fields(vec![either!(1u32, 2u32).into()]),
            Arg::Bytes(vec![either!(0, 1)]),
        ];
        let mut formula = Formula::parse(either!("i", "j"), &["i", "j"]).unwrap();
        formula.ty = either!(None, Some(F32));
        launch.formulas = vec![formula];
        let fill = Step::Fill {
            buffer: either!(x, y),
            value: Number::Int(either!(0, 1)),
        };
        let copy = Step::Copy {
            from: either!(x, y),
            to: either!(z, BufferId(3)),
        };
        let (reads, writes) = either!((vec![x], vec![]), (vec![], vec![x]));
        let external = Step::External {
            name: either!("e", "f").into(),
            reads,
            writes,
        };
        plan.steps = either!(vec![fill, copy], vec![copy, fill]);
        let count = either!(2, 3);
        let (body, after) = either!((vec![external], vec![]), (vec![], vec![external]));
        plan.add_step(launch);
        plan.add_step(Step::Repeat { count, body });
        plan.steps.extend(after);
        assert_eq!(knobs.count(), 0, "a knob sets nothing");
        (plan, options)
    }

    fn key(knobs: [bool; KNOBS]) -> Key {
        let (plan, options) = request(knobs);
        Key::new(&plan, &options).unwrap()
    }

    /// The plan's types may gain fields without breaking the patterns above.
    #[test]
    fn no_field_is_unknown_to_the_key() {
        let fields = |value: &dyn std::fmt::Debug| {
            let text = format!("{value:#?}");
            let own = text.lines().filter_map(|line| line.strip_prefix("    "));
            let own = own.filter(|line| !line.starts_with(' '));
            let names = own.filter_map(|line| Some(line.split_once(':')?.0));
            names.collect::<Vec<_>>().join(" ")
        };
        let (plan, _) = request([false; KNOBS]);
        assert_eq!(fields(&plan), "target arch sources scalars buffers steps");
        assert_eq!(fields(&plan.sources[0]), "name kind content options");
        assert_eq!(fields(&plan.scalars[0]), "name value set_by");
        assert_eq!(
            fields(&plan.buffers[0]),
            "name ty shape init temporary symbol source"
        );
        assert_eq!(
            fields(&Launch::default()),
            "kernel source global local offset shared subgroup args formulas span"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(32))]

        #[test]
        fn changing_any_one_thing_misses(knobs: [bool; KNOBS]) {
            let base = key(knobs);
            prop_assert!(base == key(knobs));
            for knob in 0..KNOBS {
                let mut turned = knobs;
                turned[knob] ^= true;
                prop_assert!(base != key(turned), "knob {knob} is not in the key");
            }
        }
    }
}

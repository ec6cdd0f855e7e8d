//! Which target and architecture a plan's sources are for.

use fusion_core::{ArchChoice, ArchRequest, Language, SourceArch, Target, targets};
use fusion_llvm::Context;
use fusion_plan::{Source, SourceKind};

use crate::options::Options;
use crate::{Error, Task, Translation, parallel, translate};

/// kfuse's own targets, each with the start of its triples, whether or not they are in this build.
const OWN_TARGETS: [(&str, &str); 3] =
    [("spirv", "spir"), ("nvptx", "nvptx"), ("amdgcn", "amdgcn")];

/// A target, and an architecture that it knows.
#[derive(Clone)]
pub struct Backend {
    /// The target.
    pub target: &'static dyn Target,
    /// The architecture.
    pub arch: String,
}

/// What the caller asks for.
#[doc(hidden)]
#[derive(Clone, Copy, Default)]
pub struct Demands<'a> {
    pub target: Option<&'a str>,
    /// The architecture, which overrides the sources'.
    pub arch: Option<&'a str>,
    /// The architecture that the plan states. It counts as `arch`, or with a device as a source's.
    pub plan_arch: Option<&'a str>,
    /// The architecture of the device that is to run the code.
    pub device_arch: Option<&'a str>,
    pub code_object_version: Option<u32>,
}

/// What one source asks for.
#[derive(Default)]
struct Wish {
    target: Option<&'static str>,
    /// The target whose intrinsics it calls, if it is IR with no triple.
    hinted: Option<&'static str>,
    archs: Vec<String>,
    machine_options: Vec<String>,
    /// Its IR, if that had to be read to tell.
    translation: Option<Translation>,
}

/// The backend for some sources. What the caller leaves open is taken from the sources.
pub fn choose_backend(
    sources: &[Source],
    target: Option<&str>,
    arch: Option<&str>,
) -> Result<Backend, Error> {
    let demands = Demands {
        target,
        arch,
        ..Demands::default()
    };
    let (target, wishes) = choose_target(sources, target, &|task| task.run())?;
    let arch = choose_arch(target, sources, &wishes, demands)?.arch;
    target.machine(&arch)?;
    Ok(Backend { target, arch })
}

/// [`choose_backend`], and then [`translate`] for each source. None is read twice, and `chosen`
/// hears of the backend before the slow work starts.
pub fn choose_and_translate(
    sources: &[Source],
    target: Option<&str>,
    arch: Option<&str>,
    chosen: impl FnOnce(&dyn Target, &str),
) -> Result<(Backend, Vec<Translation>), Error> {
    let demands = Demands {
        target,
        arch,
        ..Demands::default()
    };
    choose_and_translate_for(sources, demands, chosen, |task| task.run())
}

/// [`choose_and_translate`], with all that a caller can ask for. `run` does each [`Task`], or
/// recalls its result, and is called on several threads at once.
#[doc(hidden)]
pub fn choose_and_translate_for<E: From<Error> + Send>(
    sources: &[Source],
    demands: Demands,
    chosen: impl FnOnce(&dyn Target, &str),
    run: impl Fn(Task) -> Result<Translation, E> + Sync,
) -> Result<(Backend, Vec<Translation>), E> {
    let (target, wishes) = choose_target(sources, demands.target, &run)?;
    let ArchChoice {
        arch,
        sources: own_archs,
    } = choose_arch(target, sources, &wishes, demands)?;
    chosen(target, &arch);
    target.machine(&arch).map_err(Error::from)?;
    let left = (sources.iter().zip(&own_archs).zip(&wishes))
        .filter(|(_, wish)| wish.translation.is_none())
        .map(|((source, arch), _)| Task::new(source, target, arch));
    let left: Vec<_> = left.collect();
    let mut made = parallel::try_map(&left, Task::is_slow, |&task| run(task))?.into_iter();
    let translations = wishes.into_iter().map(|wish| wish.translation);
    let translations = translations.filter_map(|read| read.or_else(|| made.next()));
    Ok((Backend { target, arch }, translations.collect()))
}

fn choose_arch(
    target: &dyn Target,
    sources: &[Source],
    wishes: &[Wish],
    demands: Demands,
) -> Result<ArchChoice, Error> {
    let labels: Vec<_> = sources.iter().map(translate::label).collect();
    let asked =
        (sources.iter().zip(wishes).zip(&labels)).map(|((source, wish), name)| SourceArch {
            name,
            language: translate::language(source.kind),
            archs: &wish.archs,
            options: &wish.machine_options,
            ir: wish.translation.as_ref().map(|it| &it.ir[..]),
        });
    let (stated, of_plan) = match demands.device_arch {
        Some(_) => (demands.arch, demands.plan_arch.map(|it| [it.to_owned()])),
        None => (demands.arch.or(demands.plan_arch), None),
    };
    let of_plan = of_plan.as_ref().map(|archs| SourceArch {
        name: "the plan",
        archs,
        ..SourceArch::default()
    });
    Ok(target.choose_arch(&ArchRequest {
        stated,
        code_object_version: demands.code_object_version,
        device: demands.device_arch,
        sources: &asked.chain(of_plan).collect::<Vec<_>>(),
    })?)
}

fn choose_target<E: From<Error> + Send>(
    sources: &[Source],
    target: Option<&str>,
    run: &(impl Fn(Task) -> Result<Translation, E> + Sync),
) -> Result<(&'static dyn Target, Vec<Wish>), E> {
    let requested = target.map(target_named).transpose()?;
    let wish = |source: &Source| -> Result<Wish, E> {
        use SourceKind::{Bitcode, LlvmText, Ptx};
        if !matches!(source.kind, LlvmText | Bitcode | Ptx) {
            return Ok(wish(source, requested)?);
        }
        let translation = run(Task::of_compiled(source))?;
        Ok(wish_of_ir(source, translation, requested)?)
    };
    let wishes = parallel::try_map(sources, |it| it.kind == SourceKind::Bitcode, wish)?;
    Ok((common_target(sources, &wishes, requested)?, wishes))
}

fn common_target(
    sources: &[Source],
    wishes: &[Wish],
    requested: Option<&'static dyn Target>,
) -> Result<&'static dyn Target, Error> {
    let target = requested.map(Target::name);
    let mut first: Option<(&str, &Source)> = None;
    for (source, wish) in sources.iter().zip(wishes) {
        let Some(name) = wish.target else { continue };
        let label = translate::label(source);
        if let Some((other, earlier)) = first.filter(|(other, _)| *other != name) {
            let earlier = translate::label(earlier);
            return Err(Error::Target(format!(
                "{earlier} is for {other} and {label} is for {name}, but the sources of one plan must be for one target"
            )));
        }
        if let Some(requested) = target.filter(|requested| *requested != name) {
            return Err(Error::Target(format!(
                "{label} is for {name}, not {requested}; only OpenCL C can be compiled for every target"
            )));
        }
        first = first.or(Some((name, source)));
    }
    match (requested, first) {
        (Some(target), _) => Ok(target),
        (None, Some((name, _))) => target_named(name),
        (None, None) => {
            let mut hints = sources.iter().zip(wishes);
            match hints.find_map(|(source, wish)| Some((source, wish.hinted?))) {
                Some((source, name)) => Err(Error::in_source(source, lacks_triple(name))),
                None => opencl_target(),
            }
        }
    }
}

fn lacks_triple(target: &str) -> String {
    let triton = match target {
        "nvptx" => {
            "If it is Triton's `llir`, give that kernel's `asm[\"ptx\"]` as a .ptx file, which fuses better. Otherwise state"
        }
        _ => "State",
    };
    format!(
        "it calls intrinsics of {target}, but has no `target triple`. {triton} `target = \"{target}\"` in the plan"
    )
}

/// The target of this name.
pub fn target_named(name: &str) -> Result<&'static dyn Target, Error> {
    let built = targets();
    if let Some(target) = built.iter().find(|target| target.name() == name) {
        return Ok(*target);
    }
    if let Some((name, _)) = OWN_TARGETS.iter().find(|(own, _)| *own == name) {
        return Err(Error::TargetLeftOut { name });
    }
    let built: Vec<_> = built.iter().map(|target| target.name()).collect();
    let advice = match fusion_plan::nearest(name, built.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if built.is_empty() => "this build has none".to_owned(),
        None => format!("this build has {}", built.join(", ")),
    };
    Err(Error::Target(format!(
        "there is no target `{name}`; {advice}"
    )))
}

fn opencl_target() -> Result<&'static dyn Target, Error> {
    target_named("spirv").or_else(|left_out| {
        let compiles = |target: &&dyn Target| {
            target
                .clang_arguments(Language::OpenCl, target.default_arch())
                .is_some()
        };
        targets().into_iter().find(compiles).ok_or(left_out)
    })
}

fn wish(source: &Source, requested: Option<&'static dyn Target>) -> Result<Wish, Error> {
    let own = match source.kind {
        SourceKind::SpirV => Some("spirv"),
        SourceKind::Cuda => Some("nvptx"),
        SourceKind::Hip | SourceKind::Hsaco => Some("amdgcn"),
        _ => None,
    };
    let Some(language) = translate::language(source.kind) else {
        return Ok(Wish {
            target: own,
            ..Wish::default()
        });
    };
    let able = requested.filter(|target| {
        target
            .clang_arguments(language, target.default_arch())
            .is_some()
    });
    let options = Options::of(source)?;
    Ok(Wish {
        target: own.map(|own| able.map_or(own, Target::name)),
        hinted: None,
        archs: options.archs,
        machine_options: options.machine,
        translation: None,
    })
}

fn wish_of_ir(
    source: &Source,
    translation: Translation,
    requested: Option<&'static dyn Target>,
) -> Result<Wish, Error> {
    let text = match source.kind {
        SourceKind::LlvmText | SourceKind::Ptx if !crate::binary::is_bitcode(&translation.ir) => {
            String::from_utf8_lossy(&translation.ir)
        }
        _ => translation.parse(&Context::new())?.to_string().into(),
    };
    // A scan is much cheaper than a parse, and `Program` checks the parsed triple again.
    let stated = |start: &str, key: &str| {
        let lines = text
            .contains(key)
            .then(|| text.lines().map(str::trim_start))?;
        let mut lines = lines.filter(|line| line.starts_with(start));
        lines.find_map(|line| line.split_once(key)?.1.split('"').nth(1))
    };
    let archs = Vec::from_iter(stated("attributes", "\"target-cpu\"").map(str::to_owned));
    let Some(triple) = stated("target", " triple").filter(|triple| !triple.is_empty()) else {
        let vendors = [("@llvm.nvvm.", "nvptx"), ("@llvm.amdgcn.", "amdgcn")];
        return Ok(Wish {
            hinted: vendors.iter().find(|it| text.contains(it.0)).map(|it| it.1),
            archs,
            translation: Some(translation),
            ..Wish::default()
        });
    };
    let built = requested
        .into_iter()
        .chain(targets())
        .find(|target| target.accepts(triple));
    let left_out = OWN_TARGETS
        .iter()
        .find(|(name, start)| triple.starts_with(start) && target_named(name).is_err());
    let target = built.map(Target::name).or(left_out.map(|(name, _)| *name));
    if target.is_none() {
        return Err(translation.error(format!(
            "no target takes code for `{triple}`; kfuse needs 64-bit device code"
        )));
    }
    Ok(Wish {
        target,
        archs,
        translation: Some(translation),
        ..Wish::default()
    })
}

//! Choosing one architecture that has all that the sources ask for.
//!
//! A code object has one processor, one setting of each feature and one version. A source that
//! says nothing about one of them follows the others, and two that disagree are refused.

use std::collections::BTreeMap;

use fusion_core::{ArchChoice, ArchRequest, Error, Language, SourceArch};
use fusion_llvm::{Context, Module};

use crate::id::{Feature, Id, USUAL_VERSION, parse_version};
use crate::{arch, features, records};

/// What one source asks for.
struct Wish<'a> {
    source: &'a SourceArch<'a>,
    processor: Option<&'a str>,
    /// IR may have a feature both on and off, in different functions.
    features: Vec<(Feature, bool)>,
    version: Option<u32>,
    /// Whether it is IR with the layout of the implicit arguments compiled in.
    has_layout: bool,
}

pub(crate) fn choose(request: &ArchRequest) -> Result<ArchChoice, Error> {
    // The device has to agree with the sources as another source would.
    let device = request
        .device
        .filter(|it| request.stated.is_none() && Id::parse(it).is_ok());
    let archs = Vec::from_iter(device.map(str::to_owned));
    let device = SourceArch {
        name: "the device",
        archs: &archs,
        ..SourceArch::default()
    };
    let wishes = request.sources.iter().chain([&device]).map(|source| {
        Wish::of(source).map_err(|error| Error::BadInput(format!("{}: {error}", source.name)))
    });
    let wishes = wishes.collect::<Result<Vec<_>, _>>()?;
    let mut id = Id::parse(request.stated.map_or_else(|| processor(&wishes), Ok)?)?;
    id.features = features(&id, &wishes)?;
    if let Some(version) = request.code_object_version {
        id.version = Some(parse_version(&version.to_string())?);
    }
    let version = version(id.version, &wishes)?;
    let mut versions = wishes.iter().filter_map(|wish| wish.version);
    let is_usual = version == USUAL_VERSION && versions.all(|it| it == version);
    id.version = (!is_usual).then_some(version);
    Ok(request.all_for(id))
}

fn processor<'a>(wishes: &[Wish<'a>]) -> Result<&'a str, Error> {
    let named = (wishes.iter()).filter_map(|wish| Some((wish.source.name, wish.processor?)));
    let advice = "state one architecture for all";
    Ok(agreed(named, str::to_owned, advice)?.unwrap_or(arch::DEFAULT))
}

/// The caller's features and the sources', less those that the processor has anyway.
fn features(id: &Id, wishes: &[Wish]) -> Result<BTreeMap<Feature, bool>, Error> {
    let mut asked: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (&feature, &on) in &id.features {
        asked.insert(feature, vec![("the architecture", on)]);
    }
    for wish in wishes {
        let name = wish.source.name;
        let is_retargeted = wish.processor.is_some_and(|own| own != id.processor);
        for &(feature, on) in &wish.features {
            if feature.is_in_target_ids() && id.features.contains_key(&feature) {
                continue;
            }
            if id.allows(feature, on) {
                asked.entry(feature).or_default().push((name, on));
                continue;
            }
            // These come with the processor that the caller has replaced. `prepare` refuses IR
            // that depends on its wavefront's size.
            let is_width_of_ir = feature == Feature::Wave64 && wish.source.ir.is_some();
            if !(is_retargeted && (feature.is_in_target_ids() || is_width_of_ir)) {
                return Err(Error::Unsupported(format!(
                    "{name} is for {}, which {} does not have",
                    describe(feature, on),
                    id.processor
                )));
            }
        }
        // HIP has `warpSize` as a constant, which another source's option must not change.
        if wish.source.language == Some(Language::Hip)
            && !id.features.contains_key(&Feature::Wave64)
            && wish.features.iter().all(|(it, _)| *it != Feature::Wave64)
        {
            let usual = id.usual(Feature::Wave64).map(|on| (name, on));
            asked.entry(Feature::Wave64).or_default().extend(usual);
        }
    }
    let mut features = BTreeMap::new();
    for (feature, settings) in asked {
        let advice = "give all sources the same options";
        let on = agreed(settings, |on| describe(feature, on), advice)?;
        features.extend(
            on.filter(|_| on != id.usual(feature))
                .map(|on| (feature, on)),
        );
    }
    Ok(features)
}

fn describe(feature: Feature, on: bool) -> String {
    match (feature, on) {
        (Feature::Wave64, true) => "wavefronts of 64 lanes (wavefrontsize64)".to_owned(),
        (Feature::Wave64, false) => "wavefronts of 32 lanes".to_owned(),
        _ => format!("`{}`", feature.spelled(on)),
    }
}

/// The caller's version, or the one in the sources' options, or else the oldest that IR has.
fn version(stated: Option<u32>, wishes: &[Wish]) -> Result<u32, Error> {
    let spell = |version| format!("code object version {version}");
    let in_options = wishes.iter().filter(|wish| wish.source.ir.is_none());
    let in_options = in_options.filter_map(|wish| Some((wish.source.name, wish.version?)));
    let demanded = match stated {
        Some(_) => stated,
        None => agreed(in_options, spell, "state one version for all")?,
    };
    // Version 5 moved the implicit arguments, and 6 left them where they were.
    let is_old = |version| version < 5;
    let layouts = wishes.iter().filter(|wish| wish.has_layout).map(|wish| {
        let version = wish.version.or(stated).unwrap_or(USUAL_VERSION);
        (wish.source.name, is_old(version))
    });
    let is_layout_old = agreed(
        layouts.chain(demanded.map(|version| ("the output", is_old(version)))),
        |old| spell(if old { 4 } else { 5 }) + if old { "" } else { " or later" },
        "these lay out the implicit arguments differently, so compile all for one version",
    )?;
    let in_ir = wishes.iter().filter_map(|wish| wish.version);
    let fitting = in_ir.filter(|&it| is_layout_old.is_none_or(|old| old == is_old(it)));
    Ok(demanded.or(fitting.min()).unwrap_or(USUAL_VERSION))
}

/// The value that all ask for, or an error that names two which differ.
fn agreed<'a, T: Copy + PartialEq>(
    asked: impl IntoIterator<Item = (&'a str, T)>,
    spell: impl Fn(T) -> String,
    advice: &str,
) -> Result<Option<T>, Error> {
    let mut asked = asked.into_iter();
    let Some((first, value)) = asked.next() else {
        return Ok(None);
    };
    match asked.find(|(_, other)| *other != value) {
        None => Ok(Some(value)),
        Some((second, other)) => Err(Error::Unsupported(format!(
            "{first} is for {}, but {second} is for {}; {advice}",
            spell(value),
            spell(other)
        ))),
    }
}

impl<'a> Wish<'a> {
    fn of(source: &'a SourceArch<'a>) -> Result<Self, Error> {
        let named = source.archs.iter().rfind(|it| it.starts_with("gfx"));
        let id = match named.map(|it| Id::parse(it)) {
            // Old IR can name a processor that LLVM has dropped.
            Some(Err(_)) if source.ir.is_some() => None,
            id => id.transpose()?,
        };
        let (processor, mut features, mut version) = match id {
            Some(id) => (Some(id.processor), id.features, id.version),
            None => Default::default(),
        };
        for option in source.options.iter().filter_map(|it| it.strip_prefix("-m")) {
            let name = option.trim_start_matches("no-");
            if let Some(number) = option.strip_prefix("code-object-version=") {
                version = Some(parse_version(number)?);
            } else if let Some(feature) = Feature::named(name) {
                features.insert(feature, name == option);
            }
        }
        let mut wish = Self {
            source,
            processor,
            features: features.into_iter().collect(),
            version,
            has_layout: false,
        };
        if let Some(ir) = source.ir {
            // IR that does not parse is reported, with its line, when it is loaded.
            let context = Context::new();
            if let Ok(module) = Module::parse(&context, source.name, ir) {
                wish.read(&module)?;
            }
        }
        Ok(wish)
    }

    fn read(&mut self, module: &Module) -> Result<(), Error> {
        for function in module.definitions() {
            let stated = features::stated(function).into_iter();
            (self.features)
                .extend(stated.filter_map(|(name, on)| Some((Feature::named(&name)?, on))));
        }
        let version = records::stated_version(module).map(|it| (it / 100).to_string());
        self.version = version.as_deref().map(parse_version).transpose()?;
        self.has_layout = records::has_layout(module);
        Ok(())
    }
}

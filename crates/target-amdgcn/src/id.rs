//! An architecture: a processor, with the settings that hold for a whole code object.
//!
//! It is spelled as AMD's target ids are, such as `gfx90a:sramecc+:xnack-`. Besides their two
//! features it may have LLVM's other modes, and a code object version: `gfx1100:cumode+:cov5`.

use std::collections::BTreeMap;
use std::fmt;

use fusion_core::Error;
use fusion_core::backend::listed;

use crate::arch;

/// The code object version to use when nobody names one. It is LLVM's.
pub(crate) const USUAL_VERSION: u32 = 6;

/// A mode that is on or off.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Feature {
    SramEcc,
    Xnack,
    CuMode,
    PreciseMemory,
    TgSplit,
    Wave64,
}

impl Feature {
    const ALL: [Self; 6] = [
        Self::SramEcc,
        Self::Xnack,
        Self::CuMode,
        Self::PreciseMemory,
        Self::TgSplit,
        Self::Wave64,
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == name)
    }

    /// LLVM's name for it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::SramEcc => "sramecc",
            Self::Xnack => "xnack",
            Self::CuMode => "cumode",
            Self::PreciseMemory => "precise-memory",
            Self::TgSplit => "tgsplit",
            Self::Wave64 => "wavefrontsize64",
        }
    }

    /// Whether AMD's own target ids have it.
    pub(crate) fn is_in_target_ids(self) -> bool {
        matches!(self, Self::SramEcc | Self::Xnack)
    }

    fn is_switch_of(self, processor: &str) -> bool {
        let version = arch::version(processor);
        match self {
            Self::SramEcc => listed("gfx906 gfx908 gfx90a gfx942 gfx950", processor),
            Self::Xnack => (9000..10_300).contains(&version),
            Self::CuMode => version >= 10_000,
            Self::PreciseMemory => true,
            Self::TgSplit => listed("gfx90a gfx942 gfx950", processor),
            Self::Wave64 => (10_000..12_500).contains(&version),
        }
    }

    /// As a part of an architecture.
    pub(crate) fn spelled(self, on: bool) -> String {
        format!("{}{}", self.name(), sign(on))
    }
}

fn sign(on: bool) -> char {
    if on { '+' } else { '-' }
}

#[derive(Clone)]
pub(crate) struct Id<'a> {
    pub(crate) processor: &'a str,
    /// Those that are stated.
    pub(crate) features: BTreeMap<Feature, bool>,
    pub(crate) version: Option<u32>,
}

impl<'a> Id<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, Error> {
        let mut parts = text.split(':');
        let mut id = Self {
            processor: parts.next().unwrap_or_default(),
            features: BTreeMap::new(),
            version: None,
        };
        arch::check(id.processor)?;
        let refuse = |problem: String| Error::BadInput(format!("in `{text}`, {problem}"));
        for part in parts {
            let is_repeated = if let Some(version) = part.strip_prefix("cov") {
                id.version.replace(parse_version(version)?).is_some()
            } else {
                let (feature, on) = (part.strip_suffix(['+', '-']).and_then(Feature::named))
                    .map(|feature| (feature, part.ends_with('+')))
                    .ok_or_else(|| {
                        let known = Feature::ALL.map(Feature::name).join(", ");
                        refuse(format!("`{part}` is not one of {known} with `+` or `-`"))
                    })?;
                if !id.allows(feature, on) {
                    return Err(refuse(format!("{} has no `{part}`", id.processor)));
                }
                id.features.insert(feature, on).is_some()
            };
            if is_repeated {
                return Err(refuse(format!("`{part}` is stated a second time")));
            }
        }
        Ok(id)
    }

    /// The setting that the processor has unless it is told otherwise.
    pub(crate) fn usual(&self, feature: Feature) -> Option<bool> {
        match feature {
            Feature::Wave64 => Some(arch::version(self.processor) < 10_000),
            Feature::TgSplit | Feature::PreciseMemory => Some(false),
            // Code that states nothing of the first two runs with either setting.
            Feature::SramEcc | Feature::Xnack | Feature::CuMode => None,
        }
    }

    pub(crate) fn allows(&self, feature: Feature, on: bool) -> bool {
        // Before gfx10 there are only compute units, so `cumode` means nothing.
        feature.is_switch_of(self.processor)
            || self.usual(feature) == Some(on)
            || feature == Feature::CuMode
    }

    /// The lanes in a wavefront.
    pub(crate) fn lanes(&self) -> u32 {
        let stated = self.features.get(&Feature::Wave64).copied();
        if stated.or(self.usual(Feature::Wave64)) == Some(true) {
            64
        } else {
            32
        }
    }

    /// The features as LLVM takes them.
    pub(crate) fn llvm_features(&self) -> String {
        let modes = self
            .features
            .iter()
            .filter(|(it, _)| **it != Feature::Wave64);
        let modes = modes.map(|(feature, &on)| format!("{}{}", sign(on), feature.name()));
        let all: Vec<_> = modes
            .chain([format!("+wavefrontsize{}", self.lanes())])
            .collect();
        all.join(",")
    }

    /// The part that clang takes as an architecture, and its options for the rest that code can see.
    pub(crate) fn for_clang(&self) -> (String, String) {
        let mut target_id = Self {
            version: None,
            ..self.clone()
        };
        target_id.features.retain(|it, _| it.is_in_target_ids());
        let version = self.version.unwrap_or(USUAL_VERSION);
        let wide = if self.lanes() == 64 { "" } else { "no-" };
        let options = format!(
            "-m{wide}wavefrontsize64 -mcode-object-version={version} -D__KFUSE_CODE_OBJECT={version}"
        );
        (target_id.to_string(), options)
    }
}

/// One of the code object versions that LLVM writes.
pub(crate) fn parse_version(text: &str) -> Result<u32, Error> {
    let version = text.parse().ok().filter(|it| (4..=6).contains(it));
    version.ok_or_else(|| {
        Error::BadInput(format!(
            "there is no code object version `{text}`; the amdgcn target has 4, 5 and 6"
        ))
    })
}

impl fmt::Display for Id<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.processor)?;
        for (feature, &on) in &self.features {
            write!(f, ":{}", feature.spelled(on))?;
        }
        self.version.map_or(Ok(()), |it| write!(f, ":cov{it}"))
    }
}

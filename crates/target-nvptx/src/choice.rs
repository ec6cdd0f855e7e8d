//! Choosing one architecture that has what every source names, and that the card can run.
//!
//! PTX for `sm_80` runs on every later card. With the suffix `a`, as in `sm_90a`, it may use all
//! that one card has and runs on no other. With `f` it runs on the later cards of its family.

use std::fmt;

use fusion_core::backend::outside_calls;
use fusion_core::{ArchChoice, ArchRequest, Error, SourceArch};
use fusion_llvm::Module;

use crate::arch;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sm {
    number: u32,
    reach: Reach,
}

/// Which cards run the code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Later,
    Family,
    Exact,
}

pub(crate) fn choose(request: &ArchRequest) -> Result<ArchChoice, Error> {
    request.refuse_code_object_version("nvptx")?;
    let card = request.device.and_then(Sm::parse);
    if let Some(stated) = request.stated {
        if let Some((code, card)) = Sm::parse(stated).zip(card)
            && !code.runs_on(card)
        {
            return Err(Error::BadInput(format!(
                "the card is {card}, which cannot run code for {code}"
            )));
        }
        return Ok(request.all_for(stated));
    }
    // A card that is newer than kfuse gets code for the default, which its driver translates.
    let usual = (card.filter(|card| card.is_known()))
        .unwrap_or_else(|| Sm::parse(arch::DEFAULT).expect("a valid name"));
    let owns = (request.sources.iter())
        .map(|source| own(source, card, usual))
        .collect::<Result<Vec<_>, _>>()?;
    let named = request.sources.iter().zip(&owns);
    let named: Vec<_> = named
        .filter_map(|(it, own)| Some((it.name, (*own)?)))
        .collect();
    let mut chosen = common(&named)?.unwrap_or(usual);
    // IR has its `__CUDA_ARCH__` compiled in, so it loses nothing by getting all that the card has.
    let is_open = |(source, own): (&SourceArch, &Option<Sm>)| own.is_none() || source.ir.is_some();
    if card.is_some() && usual.includes(chosen) && request.sources.iter().zip(&owns).any(is_open) {
        chosen = usual;
    }
    let sources = owns.iter().map(|own| own.unwrap_or(chosen).to_string());
    Ok(ArchChoice {
        arch: chosen.to_string(),
        sources: sources.collect(),
    })
}

/// The best of the architectures that a source names.
fn own(source: &SourceArch, card: Option<Sm>, usual: Sm) -> Result<Option<Sm>, Error> {
    const OLDEST: u32 = 50;
    let refuse = |problem: String| Error::BadInput(format!("{}: {problem}", source.name));
    // Words such as `native` name none, and what LLVM has dropped is a part of every later one.
    let mut named: Vec<_> = source.archs.iter().filter_map(|it| Sm::parse(it)).collect();
    named.retain(|it| it.number >= OLDEST && (it.is_known() || source.ir.is_none()));
    named.sort();
    let runnable = named.iter().rfind(|it| it.runs_on(card.unwrap_or(usual)));
    let own = match (runnable, named.first(), card) {
        (Some(own), ..) | (None, Some(own), None) => *own,
        (None, None, _) => return Ok(None),
        (None, Some(own), Some(card)) => {
            return Err(refuse(format!(
                "it is for {own}, which the card, an {card}, cannot run; \
                 if it needs nothing of {own}, state the architecture {card}"
            )));
        }
    };
    arch::features(&own.to_string()).map_err(|error| refuse(error.to_string()))?;
    Ok(Some(own))
}

/// The least architecture that includes all that sources name. It runs wherever all of them do.
fn common(named: &[(&str, Sm)]) -> Result<Option<Sm>, Error> {
    let newest = named.iter().max_by_key(|(_, it)| it.number);
    let narrowest = named.iter().map(|(_, it)| it.reach).max();
    let Some((&(newest_name, newest), reach)) = newest.zip(narrowest) else {
        return Ok(None);
    };
    let common = Sm { reach, ..newest };
    match named.iter().find(|(_, it)| !common.includes(*it)) {
        None => Ok(Some(common)),
        Some((name, other)) => Err(Error::BadInput(format!(
            "{name} is for {other} and {newest_name} is for {newest}, and no card runs both"
        ))),
    }
}

/// Fails if the code has an instruction that only architectures with a suffix have, as when the
/// caller has overridden a source's.
pub(crate) fn refuse_specific(module: &Module, arch: &str) -> Result<(), Error> {
    const SPECIFIC: [&str; 4] = ["wgmma.", "setmaxnreg.", "tcgen05.", "tensormap.replace"];
    let reach = Sm::parse(arch).map(|it| it.reach);
    for call in module.definitions().into_iter().flat_map(outside_calls) {
        let assembly = call.inline_assembly().map(|(text, _)| text);
        let text = assembly
            .or_else(|| Some(call.callee()?.name()))
            .unwrap_or_default();
        let (instruction, wanted) = match SPECIFIC.into_iter().find(|it| text.contains(it)) {
            Some("wgmma.") if arch != "sm_90a" => ("wgmma", "sm_90a"),
            Some(other) if reach == Some(Reach::Later) => (
                other.trim_end_matches('.'),
                "an architecture that ends in `a` or `f`",
            ),
            _ => continue,
        };
        return Err(Error::Unsupported(format!(
            "the kernels use `{instruction}`, which {arch} does not have; compile them for {wanted}"
        )));
    }
    Ok(())
}

impl Sm {
    fn parse(name: &str) -> Option<Self> {
        let rest = name.strip_prefix("sm_")?;
        let (digits, reach) = (rest.strip_suffix('a').map(|it| (it, Reach::Exact)))
            .or(rest.strip_suffix('f').map(|it| (it, Reach::Family)))
            .unwrap_or((rest, Reach::Later));
        let number = digits.parse().ok()?;
        Some(Self { number, reach })
    }

    fn is_known(self) -> bool {
        arch::features(&self.to_string()).is_ok()
    }

    /// CUDA 13 renamed `sm_101` to `sm_110`.
    fn family(self) -> u32 {
        if self.number == 101 {
            11
        } else {
            self.number / 10
        }
    }

    fn runs_on(self, card: Self) -> bool {
        match self.reach {
            Reach::Later => self.number <= card.number,
            Reach::Family => self.number <= card.number && self.family() == card.family(),
            Reach::Exact => self.number == card.number,
        }
    }

    /// Whether it has every instruction of `other`.
    fn includes(self, other: Self) -> bool {
        other.runs_on(self) && other.reach <= self.reach
    }
}

impl fmt::Display for Sm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.reach {
            Reach::Later => "",
            Reach::Family => "f",
            Reach::Exact => "a",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}

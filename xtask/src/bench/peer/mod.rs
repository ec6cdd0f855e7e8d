//! Intel's fusion JIT, the peer: plans go in, and what it makes comes out as a plan.
//!
//! No release of DPC++ still calls it, so this stands in for that runtime: equal pointers become
//! identities, arguments by value become constants, and a promoted accessor gets its share of the
//! elements. It takes the kernels of `bench/peer`, where a buffer is an accessor and is followed by
//! its three ranges.

mod jit;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use fusion_plan::{Arg, BufferId, Plan, Source, SourceKind, Temporary};
use serde::{Deserialize, Serialize};

use self::jit::{Jit, Parameter, Place};
use super::probe::{Job, Parcel};
use super::workload::Workload;
use crate::setup;

/// A pointer, two ranges and an offset.
const ACCESSOR: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub struct Peer {
    library: PathBuf,
}

/// What its user has to set by hand, since it proves nothing.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Choice {
    temporaries: Option<Place>,
    barriers: bool,
}

impl Choice {
    /// Temporaries in registers, and the barriers that it adds by default.
    pub const USUAL: Self = Self {
        temporaries: Some(Place::Private),
        barriers: true,
    };
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.temporaries {
            None => "global",
            Some(Place::Local) => "local",
            Some(Place::Private) => "private",
        })?;
        f.write_str(if self.barriers { "" } else { ", no barriers" })
    }
}

impl Peer {
    pub fn install() -> Result<Self> {
        let prefix = setup::apart("peer", "bench/peer/requirements.txt", "Intel's fusion JIT")?;
        let library = prefix.join("lib/libsycl-jit.so");
        Ok(Self { library })
    }

    /// The case as fused with each choice that a careful user could make.
    pub fn fuse_every_way(&self, case: &Workload) -> Result<Vec<(Choice, Plan)>> {
        // Items share a temporary exactly where the programmer needed local memory too.
        let by_hand = case.hand.iter().flat_map(Plan::launches);
        let is_shared = (by_hand.flat_map(|it| &it.args)).any(|it| matches!(it, Arg::Local(_)));
        let (place, barriers) = match is_shared {
            true => (Place::Local, &[true][..]),
            false => (Place::Private, &[true, false][..]),
        };
        let mut fused = Vec::new();
        for temporaries in [None, Some(place)] {
            for &barriers in barriers {
                let choice = Choice {
                    temporaries,
                    barriers,
                };
                let job = Job::PeerFusion(Fusion {
                    peer: self.clone(),
                    plan: Parcel::new(&case.plan)?,
                    choice,
                });
                fused.push((choice, job.ask::<Parcel>()?.open()?));
            }
        }
        Ok(fused)
    }

    /// Loads the library into this process, which it ends if it dislikes its input.
    pub fn load(&self) -> Result<Loaded> {
        Jit::load(&self.library).map(Loaded)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Fusion {
    peer: Peer,
    plan: Parcel,
    choice: Choice,
}

impl Fusion {
    pub fn run(self) -> Result<Parcel> {
        let (fused, _) = self.peer.load()?.fuse(&self.plan.open()?, self.choice)?;
        Parcel::new(&fused)
    }
}

pub struct Loaded(Jit);

impl Loaded {
    /// The fused plan, and the seconds that the JIT itself took.
    pub fn fuse(&self, plan: &Plan, choice: Choice) -> Result<(Plan, f64)> {
        let code = plan.sources[0].bytes()?;
        let mut request = jit::Request::new(&code, choice.barriers);
        let mut first_uses: HashMap<BufferId, Parameter> = HashMap::new();
        let mut shares = HashMap::new();
        for (kernel, launch) in (0..).zip(plan.launches()) {
            let is_accessor = launch.args.iter().map(|it| buffer_of(it).is_some());
            request.add_kernel(launch, is_accessor)?;
            let mut args = (0..).zip(&launch.args);
            while let Some((index, arg)) = args.next() {
                let here = Parameter { kernel, index };
                let Some(id) = buffer_of(arg) else {
                    request.add_constant(here, bytes_of(arg)?);
                    continue;
                };
                let buffer = &plan.buffers[id.0];
                let place = (choice.temporaries).filter(|_| buffer.temporary == Temporary::Whole);
                // A promoted accessor gets new ranges, so they are no constants.
                let width = if place.is_some() { ACCESSOR } else { 1 };
                args.by_ref().take(width - 1).for_each(drop);
                let first = *first_uses.entry(id).or_insert(here);
                if first != here {
                    request.add_identities(here, first, width as u32);
                } else if let Some(place) = place {
                    let sharers = launch.local.iter().filter(|_| place == Place::Local);
                    let sharers: u64 = sharers.flatten().product();
                    let share = buffer.elements() * sharers / launch.global.iter().product::<u64>();
                    request.add_promotion(here, place, share, buffer.ty.size());
                    shares.insert(id, share);
                }
            }
        }
        let answer = self.0.fuse(&request)?;

        let originals = plan.launches().flat_map(|launch| launch.args.clone());
        let mut args: Vec<_> = originals.collect();
        for (index, _) in (0..).zip(&answer.usage).filter(|(_, it)| it.is_promoted()) {
            if let Some(id) = buffer_of(&args[index]) {
                let (share, range) = (shares[&id], |n: u64| Arg::Fields(vec![n.into()]));
                let memory = Arg::Local(share * plan.buffers[id.0].ty.size());
                let accessor = [memory, range(share), range(share), range(0)];
                args[index..][..ACCESSOR].clone_from_slice(&accessor);
            }
        }
        let used = args.into_iter().zip(&answer.usage);
        let used = used.filter_map(|(arg, usage)| usage.is_used().then_some(arg));
        let mut launch = answer.launch;
        launch.args = used.collect();
        let mut fused = plan.clone();
        fused.sources = vec![Source::from_memory("fused", SourceKind::SpirV, answer.code)];
        fused.steps = vec![launch.into()];
        Ok((fused, answer.seconds))
    }
}

fn buffer_of(arg: &Arg) -> Option<BufferId> {
    match arg {
        Arg::Buffer { buffer, offset: 0 } => Some(*buffer),
        _ => None,
    }
}

/// The kernels take only ranges and floats by value.
fn bytes_of(arg: &Arg) -> Result<Vec<u8>> {
    Ok(match arg {
        Arg::Value(value) => (value.number.to_f64() as f32).to_le_bytes().into(),
        Arg::Fields(fields) if let [Arg::Value(size)] = fields[..] => {
            (size.number.to_f64() as u64).to_le_bytes().into()
        }
        _ => bail!("the peer's kernels take no argument such as {arg:?}"),
    })
}

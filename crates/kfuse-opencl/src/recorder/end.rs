//! What happens when a window ends: the engine sees it, and if it was held it runs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use fusion_engine::remote::{Artifact, Refusal};
use fusion_engine::{Approach, Choice, Prospect, Race, Way};

use super::run::{self, Chain, Loaded};
use super::{Open, Recorder};
use crate::driver::Result;
use crate::events::Shared;
use crate::fusing::Order;
use crate::layer::World;
use crate::settings::{SETTINGS, is_planted};
use crate::tally::{self, Apart};

/// What fused code counts on.
const ALIGNMENT: u64 = 16;

/// A window's fused form, if it has one that is worth running.
type Found = Option<(Arc<Artifact>, Arc<Race>)>;

impl Recorder {
    /// Ends the window, if one is open. `ending` completes "the window ends at". Gives the event of
    /// what this has made the driver run.
    pub fn end(&mut self, world: &mut World, ending: &'static str) -> Option<Shared> {
        let mut open = self
            .open
            .take()
            .filter(|_| !self.tape.identities.is_empty())?;
        // Whatever goes wrong here, the commands are still there to run.
        let consulted = catch_unwind(AssertUnwindSafe(|| self.consult(world, &open, ending)));
        let (found, prospect) = consulted.unwrap_or_else(|panic| {
            world.give_up(tally::bug(&*panic));
            (None, Prospect::Hopeless)
        });

        let stopwatch = open
            .stopwatch
            .take()
            .filter(|it| it.lap().trace == self.tape.trace);
        let way = stopwatch.as_ref().map(|it| it.lap().way);
        let (mut event, mut is_fair) = (None, way == Some(Way::AsRecorded));
        if open.approach == Approach::Hold {
            let found = found.filter(|_| way != Some(Way::AsRecorded));
            if let (Some((artifact, race)), Some(stopwatch)) = (&found, &stopwatch) {
                // Loading happens once, and is no part of the race.
                is_fair = Arc::ptr_eq(race, &stopwatch.lap().race)
                    && self.loaded.contains(&key(&open, artifact));
            }
            let outcome = self.submit(world, &open, found.map(|it| it.0));
            (self.tape.events.iter())
                .for_each(|&proxy| world.events.submit(open.lane.context, proxy, &outcome));
            self.failure = self.failure.or(outcome.as_ref().err().copied());
            event = outcome.ok();
            self.early.note_window(&open, &event, world);
        }
        if !matches!(prospect, Prospect::Hopeless) {
            world.keeper.note_hope();
        }
        // As recorded, releases may come sooner and make it another kind. That is no news.
        if way != Some(Way::AsRecorded) {
            self.forecast.close(open.head, prospect);
        }
        if let Some(stopwatch) = stopwatch.filter(|_| is_fair) {
            stopwatch.stop();
        }
        self.tape.clear();
        event
    }

    fn consult(
        &mut self,
        world: &mut World,
        open: &Open,
        ending: &'static str,
    ) -> (Found, Prospect) {
        const HOPELESS: (Found, Prospect) = (None, Prospect::Hopeless);
        let tape = &mut self.tape;
        match &tape.identities[..] {
            _ if world.is_off => return HOPELESS,
            [Some(only)] => world.tally.count_apart(only, Apart::Alone(ending)),
            _ => {}
        }
        if tape.identities.len() < 2 || tape.identities.iter().all(Option::is_none) {
            return HOPELESS;
        }
        // An objection can come after the launch.
        let mut kernels = tape.identities.iter().flatten();
        if let Some(identity) = kernels.find(|it| it.objection.get().is_some()) {
            world.tally.count_apart(identity, Apart::Objection);
            return HOPELESS;
        }
        assert!(!is_planted("panic"), "planted");
        tape.window.close(1);
        let is_askew = tape
            .allocations
            .iter()
            .any(|it| it.host.is_some_and(|at| at % ALIGNMENT != 0));
        if is_askew || tape.window.memory().overlap_on_host() {
            let why =
                "its window has host arrays that overlap, or that are not aligned to 16 bytes";
            (tape.identities.iter().flatten())
                .for_each(|it| world.tally.count_apart(it, Apart::Refused(why)));
            return HOPELESS;
        }

        let order = Order(&open.lane, &tape.codes);
        let kind = world.engines.of(&open.lane.facts).see(&tape.window, &order);
        kind.ending = ending;
        let is_new = kind.count == 1;
        if let Some(folder) = SETTINGS.dump.as_ref().filter(|_| is_new)
            && let Err(refusal) = order.dump(&tape.window, folder)
        {
            world
                .tally
                .note(format!("a window was not dumped: {}", refusal.why));
        }
        match kind.choice() {
            Choice::Ready(form) => {
                tape.learn(&form.code.pointers);
                let has_lost = !SETTINGS.is_eager && form.race.winner() == Some(Way::AsRecorded);
                if has_lost || !form.code.is_better {
                    return HOPELESS;
                }
                let found = (form.code.clone(), form.race.clone());
                (Some(found), Prospect::Ready(form.race.clone(), tape.trace))
            }
            Choice::Failed(refusal) => {
                tape.learn(&refusal.pointers);
                // From now on these kernels end windows, so that their neighbours can be fused.
                for (index, why) in &refusal.culprits {
                    if let Some(Some(identity)) = tape.identities.get(*index) {
                        identity.objection.get_or_init(|| why.clone());
                    }
                }
                HOPELESS
            }
            Choice::Waiting if !is_new => (None, Prospect::Repeated),
            Choice::Waiting | Choice::Exhausted => HOPELESS,
        }
    }

    fn submit(
        &mut self,
        world: &mut World,
        open: &Open,
        artifact: Option<Arc<Artifact>>,
    ) -> Result<Shared> {
        self.tape.waits.extend(self.early.unfinished());
        let mut chain = Chain::new(&open.lane, &self.tape.waits);
        let mut launches = self.tape.window.kernel_launches();
        let (mut is_fused, mut outcome) = (false, Ok(()));
        if let Some(artifact) = artifact {
            let fused = self.run_fused(open, &artifact, &mut chain);
            let mut kinds = world.engines.of(&open.lane.facts).kinds();
            let kind = kinds.next().expect("the engine has just seen it");
            // Once some fused launches are queued, there is no way back.
            is_fused = fused.is_ok() || chain.has_begun();
            if is_fused {
                kind.fused += 1;
                launches = artifact.launches;
            }
            if let Err((code, refusal)) = fused {
                kind.reject(refusal);
                outcome = if is_fused { Err(code) } else { Ok(()) };
            }
        }
        world.tally.launches.after += launches;
        let replayed = run::replay(
            &mut self.tape,
            (!is_fused).then_some(&mut chain),
            &world.kernels,
        );
        let event = chain.end();
        outcome.and(replayed).and(event).inspect_err(|code| {
            let note =
                format!("the driver refused a command that had been held back, with error {code}");
            world.tally.note(note);
        })
    }

    fn run_fused(
        &mut self,
        open: &Open,
        artifact: &Arc<Artifact>,
        chain: &mut Chain,
    ) -> std::result::Result<(), (i32, Refusal)> {
        let load = || Loaded::new(&open.lane, &self.tape, artifact);
        let loaded = self.loaded.try_get_or_insert(key(open, artifact), load);
        let loaded = loaded.map_err(|refusal| (0, refusal))?;
        loaded
            .run(&self.tape, chain)
            .map_err(|code| (code, run::refused(code)))
    }
}

/// What is loaded keeps its artifact alive, so no other has that address.
fn key(open: &Open, artifact: &Arc<Artifact>) -> (usize, crate::driver::Device) {
    (Arc::as_ptr(artifact).addr(), open.lane.device)
}

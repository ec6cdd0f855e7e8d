//! The steps of a sequence. Most of them play a phrase.

use std::thread;

use super::Session;
use super::memory::View;
use crate::random::calls::binding::{Command, Place, Region, cl};
use crate::random::calls::phrase::{Access, Action, Features, PAGE_BYTES, Phrase, Span};

/// Where phrases come from.
pub struct Repertoire {
    pub vocabulary: Vec<Phrase>,
    pub features: Features,
    /// The percentage of phrases that are made up on the spot.
    pub fresh: f64,
}

impl Session<'_> {
    pub fn step(&mut self, repertoire: &Repertoire) {
        let any = self.choose(&self.views.clone());
        match (self.rng.u16(..1000), any) {
            (0, _) => self.rebuild(),
            (1..80, _) => self.misuse(),
            (80..160, _) => self.switch_queue(),
            (160..240, _) => self.observe(any),
            (240..280, Some(view)) => self.release(view),
            (280..320, Some(view)) => self.write(view, view.pages),
            (320..380, _) => {
                // Another thread carries on for a while.
                thread::scope(|scope| drop(scope.spawn(|| self.play_any(repertoire))));
            }
            _ => self.play_any(repertoire),
        }
    }

    fn play_any(&mut self, repertoire: &Repertoire) {
        let known = self.rng.choice(&repertoire.vocabulary);
        if let Some(phrase) = known.filter(|_| self.rng.f64() * 100.0 >= repertoire.fresh) {
            let written = self.play(phrase);
            return self.observe(written);
        }
        // One window may span several of these.
        let written = loop {
            let phrase = match known {
                Some(known) if self.one_in(3) => known.twin(&mut self.rng, repertoire.features),
                _ => Phrase::random(&mut self.rng, repertoire.features),
            };
            let written = self.play(&phrase);
            if !self.one_in(3) {
                break written;
            }
        };
        self.observe(written);
    }

    /// Gives the view that was written last, and not released.
    fn play(&mut self, phrase: &Phrase) -> Option<View> {
        let mut parts = Vec::new();
        for &role in &phrase.roles {
            parts.push(self.cast(role, &parts));
        }
        for part in &phrase.parts[phrase.roles.len()..] {
            parts.push(self.divide(parts[part.role], part.pages));
        }
        if self.one_in(8) {
            self.close_gate();
            if !self.one_in(4) {
                self.order();
            }
        }

        let mut written = Vec::new();
        for action in &phrase.actions {
            self.act(action, phrase, &parts);
            let accesses = action.accesses().into_iter();
            written.extend(
                accesses
                    .filter(|it| it.1 != Access::Read)
                    .map(|it| parts[it.0]),
            );
            self.chatter();
        }
        written.into_iter().rfind(|it| self.views.contains(it))
    }

    fn act(&mut self, action: &Action, phrase: &Phrase, parts: &[View]) {
        let accesses = action.accesses().into_iter();
        let uses: Vec<_> = accesses
            .map(|(part, access)| parts[part].used(phrase.extent(part, access), access))
            .collect();
        let bytes = phrase.width * PAGE_BYTES;
        let place = |part: usize, span| -> Place {
            match span {
                Span::Whole => parts[part].place.part(0, bytes),
                Span::Inner => parts[part].place.part(16, bytes - 48),
            }
        };
        if let Action::Fill {
            span: Span::Inner, ..
        }
        | Action::Copy {
            span: Span::Inner, ..
        } = action
        {
            uses.iter().for_each(|it| self.hide(it.view));
        }
        let command = match *action {
            Action::Launch(launch) => return self.launch(launch, parts, phrase.width, &uses),
            Action::Write(to) => return self.write(parts[to], uses[0].pages),
            Action::Release(part) => {
                if let Some(buffer) = parts[part].buffer().filter(|_| self.noise(6)) {
                    self.watch_destruction(buffer, Region::NULL);
                }
                return self.release(parts[part]);
            }
            Action::Observe => {
                let view = self.choose(parts);
                return self.observe(view);
            }
            Action::Misuse => return self.misuse(),
            Action::Order => return self.order(),
            Action::Fill {
                to,
                span,
                value,
                pattern_bytes,
            } => Command::Fill {
                to: place(to, span),
                pattern: value
                    .to_ne_bytes()
                    .into_iter()
                    .cycle()
                    .take(pattern_bytes)
                    .collect(),
            },
            Action::Copy { to, from, span } => Command::Copy {
                to: place(to, span),
                from: place(from, span),
            },
            Action::Discard(part) => Command::Migrate(
                parts[part]
                    .buffer()
                    .expect("a sound phrase discards only buffers"),
                cl::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED,
            ),
        };
        self.submit(&command, &uses);
    }

    fn order(&mut self) {
        let command = if self.rng.bool() {
            Command::Marker
        } else {
            Command::Barrier
        };
        self.submit(&command, &[]);
    }
}

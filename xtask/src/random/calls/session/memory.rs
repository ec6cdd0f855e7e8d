//! Allocations, the views of them, and which of their pages hold defined bytes.

use std::sync::mpsc;

use super::Session;
use super::order::CommandId;
use crate::random::calls::binding::{Command, Handle, Place, Region, cl, query};
use crate::random::calls::phrase::{Access, PAGE_BYTES, Pages, Role, Storage};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AllocationId(usize);

pub struct Allocation {
    storage: Storage,
    pages: usize,
    /// A bit for each page.
    defined: u8,
    /// A mapping that is still open, and what it allows.
    mapping: Option<(View, Region, Access)>,
    /// A blocking free may not wait for its users. No driver knows of pointers in structs, and
    /// Intel's runtime for CPUs overlooks copies and fills that start inside an allocation.
    is_hidden: bool,
}

/// A buffer, a sub-buffer, or a pointer into USM.
#[derive(Clone, Copy, PartialEq)]
pub struct View {
    pub allocation: AllocationId,
    pub pages: Pages,
    pub place: Place,
    is_whole: bool,
}

#[derive(Clone, Copy)]
pub struct Use {
    pub view: View,
    pub pages: Pages,
    pub access: Access,
}

impl View {
    /// The bytes of these pages of its allocation.
    pub fn at(self, pages: Pages) -> Place {
        let offset = (pages.first - self.pages.first) * PAGE_BYTES;
        self.place.part(offset, pages.count * PAGE_BYTES)
    }

    pub fn buffer(self) -> Option<Handle> {
        match self.place {
            Place::Buffer(buffer, ..) => Some(buffer),
            Place::Usm(_) => None,
        }
    }

    pub fn used(self, pages: Pages, access: Access) -> Use {
        Use {
            view: self,
            pages,
            access,
        }
    }
}

impl Session<'_> {
    /// The whole of an allocation that suits a role: one that earlier phrases used, or a new one.
    pub fn cast(&mut self, role: Role, taken: &[View]) -> View {
        let mut suitable = self.views.clone();
        suitable.retain(|view| {
            let it = &self.allocations[view.allocation.0];
            let views = self
                .views
                .iter()
                .filter(|other| other.allocation == view.allocation);
            (it.storage, it.pages) == (role.storage, role.pages)
                && (view.is_whole && views.count() == 1)
                && !taken.contains(view)
        });
        let view = match self.choose(&suitable) {
            Some(view) if !self.one_in(4) => view,
            _ => self.allocate(role),
        };
        self.unmap(view.allocation);
        if role.starts_defined && self.defined_pages(view) != Some(view.pages) {
            self.write(view, view.pages);
        }
        view
    }

    fn allocate(&mut self, role: Role) -> View {
        let bytes = role.pages * PAGE_BYTES;
        let (place, is_defined) = if role.storage.is_usm() {
            (
                Place::Usm(self.calls.allocate_usm(role.storage, bytes)),
                false,
            )
        } else {
            let copy = u64::from(role.starts_defined && !self.one_in(4)) * cl::CL_MEM_COPY_HOST_PTR;
            let flags = match role.storage {
                Storage::HostPointer => cl::CL_MEM_USE_HOST_PTR,
                Storage::HostAllocated => cl::CL_MEM_ALLOC_HOST_PTR | copy,
                _ => copy,
            };
            let has_data = flags & (cl::CL_MEM_USE_HOST_PTR | cl::CL_MEM_COPY_HOST_PTR) != 0;
            let host = if has_data {
                self.random_data(bytes)
            } else {
                Region::NULL
            };
            let buffer = self
                .calls
                .buffer(self.calls.driver.context, flags, bytes, host);
            self.note_new_count(buffer);
            if role.storage == Storage::HostPointer {
                self.watch_destruction(buffer, host);
            } else {
                host.scribble(0);
                if self.noise(4) {
                    self.watch_destruction(buffer, Region::NULL);
                }
            }
            (Place::Buffer(buffer, 0, bytes), has_data)
        };
        let pages = Pages::all(role.pages);
        self.allocations.push(Allocation {
            storage: role.storage,
            pages: role.pages,
            defined: u8::from(is_defined) * pages.mask(),
            mapping: None,
            is_hidden: false,
        });
        let view = View {
            allocation: AllocationId(self.allocations.len() - 1),
            pages,
            place,
            is_whole: true,
        };
        self.views.push(view);
        view
    }

    /// The callback must come, and not while a command needs `host`, which it overwrites.
    pub fn watch_destruction(&mut self, buffer: Handle, host: Region) {
        let (sender, receiver) = mpsc::channel();
        let callback = move || {
            host.scribble(0);
            sender.send("called".to_owned()).ok();
        };
        self.calls.on_destruction(buffer, Box::new(callback));
        self.awaited
            .push((format!("the destructor of {buffer:?}"), receiver));
    }

    pub fn divide(&mut self, whole: View, pages: Pages) -> View {
        let place = match whole.at(pages) {
            Place::Buffer(parent, offset, bytes) => {
                Place::Buffer(self.calls.sub_buffer(parent, offset, bytes), 0, bytes)
            }
            pointer => pointer,
        };
        let view = View {
            allocation: whole.allocation,
            pages,
            place,
            is_whole: false,
        };
        self.views.push(view);
        view
    }

    /// USM is freed as a whole, through any of its views.
    pub fn release(&mut self, view: View) {
        self.unmap(view.allocation);
        if let Some(buffer) = view.buffer() {
            self.views.retain(|it| *it != view);
            self.calls.release(buffer);
            return;
        }
        let whole = (self.views.iter()).find(|it| it.allocation == view.allocation && it.is_whole);
        let Some(Place::Usm(region)) = whole.map(|it| it.place) else {
            unreachable!("the whole of USM goes last");
        };
        self.views.retain(|it| it.allocation != view.allocation);
        let users = self.conflicts(&[(view.allocation, Access::Update)]);
        if self.allocations[view.allocation.0].is_hidden {
            self.wait_for(&users);
        }
        if users.is_empty() && self.rng.bool() {
            self.calls.free_usm(region);
        } else {
            self.open_all_gates();
            self.calls.free_usm_blocking(region);
        }
    }

    pub fn hide(&mut self, view: View) {
        self.allocations[view.allocation.0].is_hidden = true;
    }

    /// Ends the mappings that are in the way of a command, and notes what it defines.
    pub fn account_for(&mut self, uses: &[Use]) {
        for it in uses {
            let id = it.view.allocation;
            self.allocations[id.0].is_hidden |= it.pages.first > 0;
            if let Some((.., allowed)) = self.allocations[id.0].mapping
                && (allowed, it.access) != (Access::Read, Access::Read)
            {
                self.unmap(id);
            }
            let defined = &mut self.allocations[id.0].defined;
            *defined = (it.access.apply(it.pages, *defined)).expect("only defined pages are read");
        }
    }

    /// The first run of defined pages in a view.
    fn defined_pages(&self, view: View) -> Option<Pages> {
        let mask = self.allocations[view.allocation.0].defined & view.pages.mask();
        let first = (mask != 0).then_some(mask.trailing_zeros() as usize)?;
        let count = (mask >> first).trailing_ones() as usize;
        Some(Pages { first, count })
    }

    fn random_data(&mut self, bytes: usize) -> Region {
        let region = self.calls.host_memory(bytes);
        region.scribble(self.rng.u64(1..));
        region
    }

    pub fn note_contents(&self, region: Region) {
        self.calls
            .note(format_args!("{region:?} holds {:016x}", region.digest()));
    }

    pub fn write(&mut self, view: View, pages: Pages) {
        let command = Command::Write {
            to: view.at(pages),
            from: self.random_data(pages.count * PAGE_BYTES),
            blocks: self.rng.bool(),
        };
        self.submit(&command, &[view.used(pages, Access::Overwrite)]);
    }

    /// Nothing, if none of it is defined.
    pub fn read(&mut self, view: View, blocks: bool) -> Option<CommandId> {
        let pages = self.defined_pages(view)?;
        let to = self.calls.host_memory(pages.count * PAGE_BYTES);
        let command = match view.at(pages) {
            Place::Buffer(from, offset, _) if blocks && self.one_in(6) => {
                Command::ReadRows { to, from, offset }
            }
            from => Command::Read { to, from, blocks },
        };
        Some(self.submit(&command, &[view.used(pages, Access::Read)]).0)
    }

    /// Reads, and perhaps changes, defined pages where they lie: mapped, or in USM that the host can
    /// reach. Nothing, if that cannot be done.
    pub fn touch(&mut self, view: View) -> Option<()> {
        let pages = self.defined_pages(view)?;
        let (flags, access) = match self.rng.u8(..4) {
            0 => (cl::CL_MAP_READ | cl::CL_MAP_WRITE, Access::Update),
            1 => (cl::CL_MAP_WRITE_INVALIDATE_REGION, Access::Overwrite),
            _ => (cl::CL_MAP_READ, Access::Read),
        };
        let id = view.allocation;
        let region = match view.at(pages) {
            Place::Usm(_) if self.allocations[id.0].storage == Storage::DeviceUsm => return None,
            Place::Usm(region) => {
                self.wait_for(&self.conflicts(&[(id, access)]));
                region
            }
            Place::Buffer(buffer, offset, bytes) => {
                self.unmap(id);
                let blocks = self.rng.bool();
                let command = Command::Map {
                    buffer,
                    offset,
                    bytes,
                    flags,
                    blocks,
                };
                let (map, region) = self.submit(&command, &[view.used(pages, access)]);
                if !blocks {
                    self.wait_for(&[map]);
                }
                let count = query(buffer, cl::CL_MEM_MAP_COUNT);
                (self.calls).note(format_args!("{buffer:?} is mapped: {}", count.value > 0));
                self.allocations[id.0].mapping = Some((view, region, access));
                region
            }
        };
        if access != Access::Overwrite {
            self.note_contents(region);
        }
        match access {
            Access::Update => region.part(8, 100).scribble(self.rng.u64(..)),
            Access::Overwrite => region.scribble(self.rng.u64(..)),
            _ => {}
        }
        if self.rng.bool() {
            self.unmap(id);
        }
        Some(())
    }

    fn unmap(&mut self, id: AllocationId) {
        if let Some((view, region, _)) = self.allocations[id.0].mapping.take()
            && let Some(buffer) = view.buffer()
        {
            let uses = [view.used(view.pages, Access::Update)];
            self.submit(&Command::Unmap(buffer, region), &uses);
        }
    }

    pub fn unmap_all(&mut self) {
        (0..self.allocations.len()).for_each(|index| self.unmap(AllocationId(index)));
    }
}

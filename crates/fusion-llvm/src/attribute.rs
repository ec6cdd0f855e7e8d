//! Attributes of functions, calls and their parameters.

use std::marker::PhantomData;

use inkwell::llvm_sys::prelude::LLVMAttributeRef;

use crate::{Context, Function, Ir, Opcode, Type, Value, text};

/// One attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attribute<'ctx> {
    raw: LLVMAttributeRef,
    context: PhantomData<&'ctx Context>,
}

/// What an attribute of a function or call describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The function or call itself.
    Function,
    /// Its result.
    Result,
    /// One parameter, from 0.
    Param(usize),
}

/// The attributes at one [`Place`] of a function or call.
#[derive(Clone, Copy)]
pub struct Attributes<'ctx> {
    owner: Value<'ctx>,
    index: u32,
}

/// The number of a built-in attribute, or 0.
fn kind_named(name: &str) -> u32 {
    llvm!(core::LLVMGetEnumAttributeKindForName(
        name.as_ptr().cast(),
        name.len()
    ))
}

fn known_kind(name: &str) -> u32 {
    let kind = kind_named(name);
    assert_ne!(kind, 0, "LLVM has no attribute `{name}`");
    kind
}

impl<'ctx> Ir<'ctx> {
    /// A built-in attribute, such as `align`. The number is 0 for a plain flag such as `noalias`.
    pub fn attribute(self, name: &str, number: u64) -> Attribute<'ctx> {
        Attribute::wrap(llvm!(core::LLVMCreateEnumAttribute(
            self.raw,
            known_kind(name),
            number
        )))
    }

    /// A built-in attribute that holds a type, such as `byval`.
    pub fn type_attribute(self, name: &str, ty: Type<'ctx>) -> Attribute<'ctx> {
        Attribute::wrap(llvm!(core::LLVMCreateTypeAttribute(
            self.raw,
            known_kind(name),
            ty.raw
        )))
    }

    /// `range(iN start, end)`, for a range that is neither empty nor everything.
    pub fn range_attribute(self, bits: u32, range: std::ops::Range<u64>) -> Attribute<'ctx> {
        assert!(bits <= 64 && !range.is_empty());
        Attribute::wrap(llvm!(core::LLVMCreateConstantRangeAttribute(
            self.raw,
            known_kind("range"),
            bits,
            &range.start,
            &range.end
        )))
    }

    /// A `"key"="value"` attribute.
    pub fn string_attribute(self, key: &str, value: &str) -> Attribute<'ctx> {
        Attribute::wrap(llvm!(core::LLVMCreateStringAttribute(
            self.raw,
            key.as_ptr().cast(),
            key.len() as u32,
            value.as_ptr().cast(),
            value.len() as u32
        )))
    }
}

impl<'ctx> Attribute<'ctx> {
    fn wrap(raw: LLVMAttributeRef) -> Self {
        Self {
            raw,
            context: PhantomData,
        }
    }

    fn is_string(self) -> bool {
        llvm!(core::LLVMIsStringAttribute(self.raw)) != 0
    }

    /// Whether it is the built-in attribute, or has the key, of this name.
    pub fn is(self, name: &str) -> bool {
        match self.as_string() {
            Some((key, _)) => key == name,
            None => llvm!(core::LLVMGetEnumAttributeKind(self.raw)) == kind_named(name),
        }
    }

    /// The key and value of a string attribute.
    pub fn as_string(self) -> Option<(String, String)> {
        self.is_string().then(|| {
            let (mut key_length, mut value_length) = (0, 0);
            let key = llvm!(core::LLVMGetStringAttributeKind(self.raw, &mut key_length));
            let value = llvm!(core::LLVMGetStringAttributeValue(
                self.raw,
                &mut value_length
            ));
            (
                text::borrowed(key, key_length as usize),
                text::borrowed(value, value_length as usize),
            )
        })
    }

    /// The number in an attribute such as `align`.
    pub fn as_number(self) -> Option<u64> {
        (llvm!(core::LLVMIsEnumAttribute(self.raw)) != 0)
            .then(|| llvm!(core::LLVMGetEnumAttributeValue(self.raw)))
    }

    /// The type in an attribute such as `byval`.
    pub fn as_type(self) -> Option<Type<'ctx>> {
        (llvm!(core::LLVMIsTypeAttribute(self.raw)) != 0)
            .then(|| Type::wrap(llvm!(core::LLVMGetTypeAttributeValue(self.raw))))
    }
}

impl<'ctx> Function<'ctx> {
    /// Its attributes at one place.
    pub fn attributes(self, place: Place) -> Attributes<'ctx> {
        Attributes::new(self.value(), place)
    }
}

impl<'ctx> Value<'ctx> {
    /// A call's own attributes at one place, without its callee's.
    pub fn call_attributes(self, place: Place) -> Attributes<'ctx> {
        self.expect(&[Opcode::Call]);
        Attributes::new(self, place)
    }
}

impl<'ctx> Attributes<'ctx> {
    fn new(owner: Value<'ctx>, place: Place) -> Self {
        let index = match place {
            Place::Function => u32::MAX,
            Place::Result => 0,
            Place::Param(index) => index as u32 + 1,
        };
        Self { owner, index }
    }

    /// All of them.
    pub fn list(self) -> Vec<Attribute<'ctx>> {
        let (owner, mut raw) = (self.owner.raw, Vec::new());
        if self.owner.is_instruction() {
            raw.resize(
                llvm!(core::LLVMGetCallSiteAttributeCount(owner, self.index)) as usize,
                std::ptr::null_mut(),
            );
            llvm!(core::LLVMGetCallSiteAttributes(
                owner,
                self.index,
                raw.as_mut_ptr()
            ));
        } else {
            raw.resize(
                llvm!(core::LLVMGetAttributeCountAtIndex(owner, self.index)) as usize,
                std::ptr::null_mut(),
            );
            llvm!(core::LLVMGetAttributesAtIndex(
                owner,
                self.index,
                raw.as_mut_ptr()
            ));
        }
        raw.into_iter().map(Attribute::wrap).collect()
    }

    /// The one of this name or key.
    pub fn get(self, name: &str) -> Option<Attribute<'ctx>> {
        let (owner, index) = (self.owner.raw, self.index);
        let (key, length) = (name.as_ptr().cast(), name.len() as u32);
        let raw = match (kind_named(name), self.owner.is_instruction()) {
            (0, true) => llvm!(core::LLVMGetCallSiteStringAttribute(
                owner, index, key, length
            )),
            (0, false) => llvm!(core::LLVMGetStringAttributeAtIndex(
                owner, index, key, length
            )),
            (kind, true) => llvm!(core::LLVMGetCallSiteEnumAttribute(owner, index, kind)),
            (kind, false) => llvm!(core::LLVMGetEnumAttributeAtIndex(owner, index, kind)),
        };
        (!raw.is_null()).then(|| Attribute::wrap(raw))
    }

    /// Whether there is one of this name or key.
    pub fn has(self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The value of a string attribute.
    pub fn string(self, key: &str) -> Option<String> {
        Some(self.get(key)?.as_string()?.1)
    }

    /// Adds one, in place of any of the same name.
    pub fn add(self, attribute: Attribute<'ctx>) {
        if self.owner.is_instruction() {
            llvm!(core::LLVMAddCallSiteAttribute(
                self.owner.raw,
                self.index,
                attribute.raw
            ));
        } else {
            llvm!(core::LLVMAddAttributeAtIndex(
                self.owner.raw,
                self.index,
                attribute.raw
            ));
        }
    }

    /// Adds a plain flag such as `noalias`.
    pub fn set_flag(self, name: &str) {
        self.add(self.owner.ir().attribute(name, 0));
    }

    /// Adds a `"key"="value"` attribute.
    pub fn set_string(self, key: &str, value: &str) {
        self.add(self.owner.ir().string_attribute(key, value));
    }

    /// Adds all of `other`.
    pub fn copy_from(self, other: Self) {
        other
            .list()
            .into_iter()
            .for_each(|attribute| self.add(attribute));
    }

    /// Removes the one of this name or key, if it is there.
    pub fn remove(self, name: &str) {
        if let Some(attribute) = self.get(name) {
            self.take_away(attribute);
        }
    }

    /// Keeps only those that `keep` accepts.
    pub fn retain(self, keep: impl Fn(Attribute<'ctx>) -> bool) {
        self.list()
            .into_iter()
            .filter(|&attribute| !keep(attribute))
            .for_each(|attribute| self.take_away(attribute));
    }

    fn take_away(self, attribute: Attribute<'ctx>) {
        let (owner, index, call) = (self.owner.raw, self.index, self.owner.is_instruction());
        if let Some((key, _)) = attribute.as_string() {
            let (start, length) = (key.as_ptr().cast(), key.len() as u32);
            if call {
                llvm!(core::LLVMRemoveCallSiteStringAttribute(
                    owner, index, start, length
                ));
            } else {
                llvm!(core::LLVMRemoveStringAttributeAtIndex(
                    owner, index, start, length
                ));
            }
        } else {
            let kind = llvm!(core::LLVMGetEnumAttributeKind(attribute.raw));
            if call {
                llvm!(core::LLVMRemoveCallSiteEnumAttribute(owner, index, kind));
            } else {
                llvm!(core::LLVMRemoveEnumAttributeAtIndex(owner, index, kind));
            }
        }
    }
}

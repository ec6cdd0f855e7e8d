//! The implicit arguments that exist, and one entry of a function's list of them.

use std::cmp::Ordering;
use std::fmt;

use fusion_llvm::{Ir, Type};

use self::Number::{Block, Buffer, Param, Piece};
use self::Shape::{Float, Int, Ints, Pointer, Pointers};
use crate::Release;

/// What the number of an entry means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// It has none.
    None,
    /// The position of the image or sampler parameter that it describes.
    Param,
    /// The position of a pointer parameter. Intel's compiler sometimes leaves it out.
    Buffer,
    /// The position of a struct parameter. The entry also has an offset.
    Piece,
    /// The id of a block, which is the same in every function.
    Block,
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    Int(u32),
    /// Lanes of `i32`.
    Ints(u32),
    Float,
    /// An address space.
    Pointer(u32),
    /// Lanes of global pointers.
    Pointers(u32),
}

/// One sort of implicit argument.
#[derive(Debug)]
pub struct Kind {
    /// Its IDs in 2022 and 2026.
    ids: [i8; 2],
    /// The name of its parameter, misspellings included.
    pub name: &'static str,
    shape: Shape,
    pub number: Number,
    /// Whether functions other than kernels read it through an intrinsic, and need no parameter.
    pub has_intrinsic: bool,
    /// What follows `__builtin_IB_get_` in the name of the builtin that asks for it.
    pub builtin: Option<&'static str>,
}

const ABSENT: i8 = -1;
const I32: Shape = Int(32);
const GLOBAL: Shape = Pointer(1);

const fn numbered(ids: [i8; 2], name: &'static str, shape: Shape, number: Number) -> Kind {
    Kind {
        ids,
        name,
        shape,
        number,
        has_intrinsic: false,
        builtin: None,
    }
}

const fn plain(ids: [i8; 2], name: &'static str, shape: Shape) -> Kind {
    numbered(ids, name, shape, Number::None)
}

const fn intrinsic(ids: [i8; 2], name: &'static str, shape: Shape) -> Kind {
    Kind {
        has_intrinsic: true,
        ..plain(ids, name, shape)
    }
}

const fn builtin(builtin: &'static str, kind: Kind) -> Kind {
    Kind {
        builtin: Some(builtin),
        ..kind
    }
}

pub static BUFFER_OFFSET: Kind = numbered([14, 15], "bufferOffset", I32, Buffer);
pub static BINDLESS_OFFSET: Kind = numbered([57, 54], "bindlessOffset", I32, Buffer);
pub static CONSTANT_BASE: Kind = plain([10, 11], "constBase", Pointer(2));
pub static GLOBAL_BASE: Kind = plain([11, 12], "globalBase", GLOBAL);

#[rustfmt::skip]
pub static KINDS: &[&Kind] = &[
    &intrinsic([0, 0], "r0", Ints(8)),
    &intrinsic([1, 1], "payloadHeader", Ints(8)),
    &intrinsic([ABSENT, 2], "globalOffset", Ints(3)),
    &intrinsic([2, 3], "workDim", I32),
    &intrinsic([3, 4], "numWorkGroups", Ints(3)),
    &intrinsic([4, 5], "globalSize", Ints(3)),
    &intrinsic([5, 6], "localSize", Ints(3)),
    &intrinsic([6, 7], "enqueuedLocalSize", Ints(3)),
    &intrinsic([7, 8], "localIdX", Int(16)),
    &intrinsic([8, 9], "localIdY", Int(16)),
    &intrinsic([9, 10], "localIdZ", Int(16)),
    &CONSTANT_BASE,
    &GLOBAL_BASE,
    &intrinsic([12, 13], "privateBase", Pointer(0)),
    &intrinsic([13, 14], "printfBuffer", GLOBAL),
    &BUFFER_OFFSET,

    &numbered([15, 16], "const_reg_fp32", Float, Piece),
    &numbered([16, 17], "const_reg_qword", Int(64), Piece),
    &numbered([17, 18], "const_reg_dword", I32, Piece),
    &numbered([18, 19], "const_reg_word", Int(16), Piece),
    &numbered([19, 20], "const_reg_byte", Int(8), Piece),

    &numbered([20, 21], "imageHeigt", I32, Param),
    &numbered([21, 22], "imageWidth", I32, Param),
    &numbered([22, 23], "imageDepth", I32, Param),
    &numbered([23, 24], "imageNumMipLevels", I32, Param),
    &numbered([24, 25], "imageDataType", I32, Param),
    &numbered([25, 26], "imageOrder", I32, Param),
    &numbered([26, ABSENT], "imageSrgbOrder", I32, Param),
    &numbered([27, 27], "imageArrSize", I32, Param),
    &numbered([28, 28], "imageNumSamples", I32, Param),
    &numbered([29, 29], "smpAddress", I32, Param),
    &numbered([30, 30], "smpNormalized", I32, Param),
    &numbered([31, 31], "smpSnapWA", I32, Param),
    &numbered([ABSENT, 32], "inlineSampler", Int(64), Param),
    &numbered([32, ABSENT], "flatImageBaseoffset", Int(64), Param),
    &numbered([33, ABSENT], "flatImageHeight", I32, Param),
    &numbered([34, ABSENT], "flatImageWidth", I32, Param),
    &numbered([35, ABSENT], "flatImagePitch", I32, Param),

    &plain([36, 33], "vmeMbBlockType", I32),
    &plain([37, 34], "vmeSubpixelMode", I32),
    &plain([38, 35], "vmeSadAdjustMode", I32),
    &plain([39, 36], "vmeSearchPathType", I32),

    &builtin("default_device_queue", plain([40, 37], "deviceEnqueueDefaultDeviceQueue", GLOBAL)),
    &builtin("event_pool", plain([41, 38], "deviceEnqueueEventPool", GLOBAL)),
    &builtin("max_workgroup_size", plain([42, 39], "deviceEnqueueMaxWorkgroupSize", I32)),
    &builtin("parent_event", plain([43, 40], "deviceEnqueueParentEvent", I32)),
    &builtin("prefered_workgroup_multiple", plain([44, 41], "deviceEnqueuePreferedWorkgroupMultiple", I32)),
    &builtin("object_id", numbered([45, 42], "deviceEnqueueGetObjectId", I32, Param)),
    &builtin("block_simd_size", numbered([46, 43], "deviceEnqueueGetBlockSimdSize", I32, Block)),

    &plain([47, 44], "localMemStatelessWindowStartAddr", GLOBAL),
    &plain([48, 45], "localMemStatelessWindowSize", I32),
    &plain([49, 46], "PrivateMemStatelessSize", I32),
    &intrinsic([50, 47], "stageInGridOrigin", Ints(3)),
    &intrinsic([51, 48], "stageInGridSize", Ints(3)),
    &intrinsic([52, 49], "syncBuffer", GLOBAL),
    &plain([53, 50], "globalPointer", GLOBAL),
    &plain([54, 51], "localPointer", GLOBAL),
    &plain([55, 52], "inlinedData", Pointers(2)),
    &plain([56, 53], "stackID", Int(16)),
    &BINDLESS_OFFSET,
    &plain([58, 55], "implicitArgBuffer", GLOBAL),
    &plain([ABSENT, 56], "assertBufferPointer", GLOBAL),
    &plain([ABSENT, 57], "indirectDataPointer", GLOBAL),
    &plain([ABSENT, 58], "scratchPointer", GLOBAL),
    &plain([ABSENT, 59], "regionGroupSize", Ints(3)),
    &plain([ABSENT, 60], "regionGroupWGCount", I32),
    &plain([ABSENT, 61], "regionGroupBarrierBuffer", GLOBAL),
    &numbered([ABSENT, 62], "bufferSize", Int(64), Buffer),
];

impl Kind {
    /// The kind that an ID stands for.
    pub fn with_id(id: i64, numbering: Release) -> Option<&'static Self> {
        let mut kinds = KINDS.iter().copied();
        kinds.find(|kind| id >= 0 && i64::from(kind.id(numbering)) == id)
    }

    fn id(&self, numbering: Release) -> i8 {
        self.ids[usize::from(numbering == Release::Igc2026)]
    }

    /// The type of its parameter.
    pub fn ty<'ctx>(&self, ir: Ir<'ctx>) -> Type<'ctx> {
        match self.shape {
            Int(bits) => ir.int(bits),
            Ints(lanes) => ir.int(32).vector(lanes),
            Float => ir.float(),
            Pointer(space) => ir.pointer(space),
            Pointers(lanes) => ir.pointer(1).vector(lanes),
        }
    }

    /// An entry of this kind, which exists under `numbering`.
    pub fn entry(&'static self, numbering: Release, number: Option<u32>) -> Entry {
        Entry {
            kind: self,
            id: u32::try_from(self.id(numbering)).expect("a kind that this release has"),
            number,
            offset: None,
        }
    }
}

/// One implicit argument of one function. Entries are ordered as a sorted list has them.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub kind: &'static Kind,
    pub id: u32,
    pub number: Option<u32>,
    /// Where a piece starts in its struct.
    pub offset: Option<u32>,
}

impl Entry {
    /// By ID and number, with struct pieces last, by number, offset and ID.
    fn key(self) -> impl Ord {
        let piece = self.offset.map(|offset| (self.number, offset));
        (piece, self.id, self.number)
    }
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            Some(number) => write!(f, "{}({number})", self.kind.name),
            None => f.write_str(self.kind.name),
        }
    }
}

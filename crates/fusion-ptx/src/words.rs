//! What the words of an instruction say about it, whatever its operands are.

use crate::Instruction;

/// Instructions that compute registers from registers.
const ARITHMETIC: &str = "
    mov add mul mad setp cvt cvta selp fma sub and or xor not shl shr abs bfe bfi bfind bmsk brev clz
    cnot copysign cos createpolicy div dp2a dp4a ex2 fns lg2 lop3 mad24 max min mul24 neg popc prmt
    rcp rem rsqrt sad set shf sin slct sqrt szext tanh testp vabsdiff vabsdiff2 vabsdiff4 vadd vadd2
    vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vset vset2 vset4 vshl vshr vsub vsub2
    vsub4";

/// Those that compute them from the registers of a whole warp.
const WARP: &str = "activemask elect match mma movmatrix redux shfl vote";

/// The other opcodes, and the modifiers, that PTX had by version 8.8. It need not be complete.
const ESTABLISHED: &str = "
    rn rz rm rp rna rni rzi rmi rpi ftz sat satfinite relu approx full NaN xorsign lo hi wide l r wrap
    clamp shiftamt eq ne lt le gt ge ls hs equ neu ltu leu gtu geu num nan finite infinite number
    notanumber normal subnormal f4e b4e rc8 ecl ecr rc16 pack po shr7 shr15 noftz tf32 b1 s4 u4
    e4m3 e5m2 e4m3x2 e5m2x2 v2 v4 v8 global shared shared::cta shared::cluster local generic to
    sync aligned all any uni ballot up down bfly idx row col sp sp::ordered_metadata trans x1 x2 x4
    ld st atom red exch cas inc dec weak volatile mmio relaxed acquire release acq_rel sc cta cluster
    gpu sys gl ca cg cs nc L1 L2 L2::cache_hint L2::64B L2::128B L2::256B L2::evict_first
    L2::evict_last L2::evict_normal L2::evict_unchanged fractional range prefetch prefetchu
    applypriority discard bar barrier membar fence proxy async alias mbarrier_init cp bulk tensor tile
    reduce read commit_group wait_group wait_all mbarrier init inval arrive arrive_drop noinc
    expect_tx complete_tx test_wait try_wait parity wait pending_count noComplete
    mbarrier::complete_tx::bytes bulk_group multicast::cluster mapa getctarank isspacep ldmatrix
    stmatrix wmma load store a b c d wgmma mma_async setmaxnreg griddepcontrol launch_dependents
    tex tld4 txq suld sust sured suq 1d 2d 3d 4d 5d a1d a2d cube level grad base trap zero p
    width height depth brkpt pmevent alloca stacksave stackrestore
    tcgen05 alloc dealloc relinquish_alloc_permit commit shift wait::ld wait::st cta_group::1
    cta_group::2 fence::before_thread_sync fence::after_thread_sync mbarrier::arrive::one kind::f16
    kind::tf32 kind::f8f6f4 kind::i8 16x64b 16x128b 16x256b 32x32b 16x32bx2 x8 x16 x32 x64 x128
    pack::16b unpack::16b";

/// The special registers of that version, without their numbers and parts.
const ESTABLISHED_REGISTERS: &str = "
    tid ntid ctaid nctaid laneid warpid nwarpid smid nsmid gridid lanemask_eq lanemask_le lanemask_lt
    lanemask_ge lanemask_gt is_explicit_cluster clusterid nclusterid cluster_ctaid cluster_nctaid
    cluster_ctarank cluster_nctarank clock clock_hi pm envreg globaltimer globaltimer_lo
    globaltimer_hi total_smem_size aggr_smem_size dynamic_smem_size reserved_smem_offset_
    reserved_smem_offset_begin reserved_smem_offset_end reserved_smem_offset_cap current_graph_exec";

/// What an instruction may do besides giving its first operand a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing, and the value depends only on its other operands.
    None,
    /// It meets the other threads of its warp, and touches no memory.
    Warp,
    /// Anything at all.
    Other,
}

impl Instruction<'_> {
    /// What its words say that it may do. A special register among its operands may do more.
    pub fn effect(&self) -> Effect {
        match self.opcode() {
            // The carry is a register that no operand names.
            _ if self.has("cc") => Effect::Other,
            opcode if listed(ARITHMETIC, opcode) => Effect::None,
            opcode if listed(WARP, opcode) => Effect::Warp,
            _ => Effect::Other,
        }
    }

    /// Whether nothing in its words suggests that it is newer than PTX 8.8.
    pub(crate) fn is_established(&self) -> bool {
        // Each of these types is old, but a conversion between them is not.
        if self.has("bf16x2") && (self.has("e4m3x2") || self.has("e5m2x2")) {
            return false;
        }
        let is_shape = |word: &str| {
            word.starts_with('m') && word.bytes().all(|it| b"mnk0123456789".contains(&it))
        };
        self.words.iter().all(|word| {
            stored_bits(word).is_some()
                || is_shape(word)
                || [ESTABLISHED, ARITHMETIC, WARP]
                    .iter()
                    .any(|it| listed(it, word))
        })
    }
}

pub(crate) fn listed(table: &str, word: &str) -> bool {
    table.split_ascii_whitespace().any(|it| it == word)
}

/// The bits that a value of a type takes in memory.
pub(crate) fn stored_bits(ty: &str) -> Option<u32> {
    Some(match ty {
        "b8" | "u8" | "s8" => 8,
        "b16" | "u16" | "s16" | "f16" | "bf16" => 16,
        "b32" | "u32" | "s32" | "f32" | "f16x2" | "bf16x2" | "u16x2" | "s16x2" => 32,
        "b64" | "u64" | "s64" | "f64" | "f32x2" => 64,
        "b128" => 128,
        _ => return None,
    })
}

/// Whether PTX 8.8 had a special register, such as `%clock64` or `%clusterid.x`.
pub(crate) fn is_established_register(name: &str) -> bool {
    let end = name.find(|it: char| it == '.' || it.is_ascii_digit());
    listed(ESTABLISHED_REGISTERS, &name[1..end.unwrap_or(name.len())])
}

/// Whether a name that nobody declares can be a special register, of this or a later version.
pub(crate) fn is_special_register(name: &str) -> bool {
    const NUMBERED: [&str; 4] = ["clock64", "envreg", "pm", "reserved_smem_offset_"];
    name.strip_prefix('%').is_some_and(|name| {
        !name.ends_with(|it: char| it.is_ascii_digit())
            || NUMBERED.iter().any(|it| name.starts_with(it))
    })
}

"""The numbers that SPIR-V and its OpenCL.std instruction set give to names."""

from __future__ import annotations


def _numbered(runs: dict[int, str]) -> dict[str, int]:
    """Each entry is the first number of a run, and the names in it."""
    return {
        name: first + i for first, names in runs.items() for i, name in enumerate(names.split())
    }


OPCODES = _numbered(
    {
        1: "Undef",
        3: "Source",
        5: "Name",
        7: "String Line",
        10: "Extension ExtInstImport ExtInst",
        14: "MemoryModel EntryPoint ExecutionMode Capability",
        19: "TypeVoid TypeBool TypeInt TypeFloat TypeVector",
        25: "TypeImage TypeSampler TypeSampledImage TypeArray",
        30: "TypeStruct TypeOpaque TypePointer TypeFunction TypeEvent",
        36: "TypeReserveId",
        38: "TypePipe",
        41: "ConstantTrue ConstantFalse Constant ConstantComposite ConstantSampler ConstantNull",
        52: "SpecConstantOp",
        54: "Function FunctionParameter FunctionEnd FunctionCall",
        59: "Variable",
        61: "Load Store",
        69: "GenericPtrMemSemantics InBoundsPtrAccessChain Decorate",
        80: "CompositeConstruct CompositeExtract",
        86: "SampledImage",
        88: "ImageSampleExplicitLod",
        98: "ImageRead ImageWrite",
        101: "ImageQueryFormat ImageQueryOrder ImageQuerySizeLod ImageQuerySize",
        109: "ConvertFToU ConvertFToS ConvertSToF ConvertUToF UConvert SConvert FConvert",
        117: "ConvertPtrToU",
        120: "ConvertUToPtr PtrCastToGeneric GenericCastToPtr GenericCastToPtrExplicit Bitcast",
        127: "FNegate IAdd FAdd ISub FSub IMul FMul UDiv SDiv FDiv UMod SRem",
        148: "Dot",
        156: "IsNan IsInf IsFinite IsNormal SignBitSet",
        162: "Ordered Unordered LogicalEqual LogicalNotEqual LogicalOr LogicalAnd LogicalNot",
        169: "Select IEqual INotEqual UGreaterThan SGreaterThan UGreaterThanEqual",
        175: "SGreaterThanEqual ULessThan SLessThan ULessThanEqual SLessThanEqual FOrdEqual",
        181: "FUnordEqual FOrdNotEqual FUnordNotEqual FOrdLessThan FUnordLessThan",
        186: "FOrdGreaterThan FUnordGreaterThan FOrdLessThanEqual FUnordLessThanEqual",
        190: "FOrdGreaterThanEqual FUnordGreaterThanEqual",
        194: "ShiftRightLogical ShiftRightArithmetic ShiftLeftLogical",
        197: "BitwiseOr BitwiseXor BitwiseAnd",
        224: "ControlBarrier MemoryBarrier",
        227: "AtomicLoad AtomicStore AtomicExchange AtomicCompareExchange",
        232: "AtomicIIncrement AtomicIDecrement AtomicIAdd AtomicISub AtomicSMin AtomicUMin",
        238: "AtomicSMax AtomicUMax AtomicAnd AtomicOr AtomicXor",
        245: "Phi",
        248: "Label Branch BranchConditional",
        253: "Return ReturnValue",
        259: "GroupAsyncCopy GroupWaitEvents GroupAll GroupAny GroupBroadcast GroupIAdd GroupFAdd",
        266: "GroupFMin GroupUMin GroupSMin GroupFMax GroupUMax GroupSMax",
        274: "ReadPipe WritePipe ReservedReadPipe ReservedWritePipe ReserveReadPipePackets",
        279: "ReserveWritePipePackets CommitReadPipe CommitWritePipe IsValidReserveId",
        283: "GetNumPipePackets GetMaxPipePackets GroupReserveReadPipePackets",
        286: "GroupReserveWritePipePackets GroupCommitReadPipe GroupCommitWritePipe",
        318: "AtomicFlagTestAndSet AtomicFlagClear",
        5614: "AtomicFMinEXT AtomicFMaxEXT",
        6035: "AtomicFAddEXT",
    }
) | {
    "GroupNonUniform" + name: number
    for name, number in _numbered(
        {
            333: "Elect All Any AllEqual Broadcast BroadcastFirst Ballot InverseBallot",
            341: "BallotBitExtract BallotBitCount BallotFindLSB BallotFindMSB",
            345: "Shuffle ShuffleXor ShuffleUp ShuffleDown IAdd FAdd IMul FMul SMin UMin FMin",
            356: "SMax UMax FMax BitwiseAnd BitwiseOr BitwiseXor LogicalAnd LogicalOr LogicalXor",
        }
    ).items()
}

CAPABILITIES = _numbered(
    {
        4: "Addresses Linkage Kernel Vector16 Float16Buffer Float16 Float64 Int64 Int64Atomics",
        13: "ImageBasic ImageReadWrite",
        17: "Pipes Groups",
        20: "LiteralSampler",
        22: "Int16",
        38: "GenericPointer Int8",
        43: "Sampled1D",
        46: "SampledBuffer",
        61: "GroupNonUniform GroupNonUniformVote GroupNonUniformArithmetic GroupNonUniformBallot",
        65: "GroupNonUniformShuffle GroupNonUniformShuffleRelative GroupNonUniformClustered",
        5612: "AtomicFloat32MinMaxEXT AtomicFloat64MinMaxEXT",
        6033: "AtomicFloat32AddEXT AtomicFloat64AddEXT",
    }
)

DECORATIONS = _numbered(
    {
        10: "CPacked BuiltIn",
        21: "Volatile Constant",
        28: "SaturatedConversion",
        38: "FuncParamAttr FPRoundingMode FPFastMathMode",
        44: "Alignment",
        4469: "NoSignedWrap",
    }
)

STORAGE_CLASSES = {"constant": 0, "input": 1, "local": 4, "global": 5, "private": 7, "generic": 8}
SCOPES = _numbered({0: "all_devices device work_group sub_group work_item"})
ACCESSES = _numbered({0: "read_only write_only read_write"})
ROUNDINGS = _numbered({0: "rte rtz rtp rtn"})

OPENCL_STD = _numbered(
    {
        0: "acos acosh acospi asin asinh asinpi atan atan2 atanh atanpi atan2pi cbrt ceil copysign",
        14: "cos cosh cospi erfc erf exp exp2 exp10 expm1 fabs fdim floor fma fmax fmin fmod fract",
        31: "frexp hypot ilogb ldexp lgamma lgamma_r log log2 log10 log1p logb mad maxmag minmag",
        45: "modf nan nextafter pow pown powr remainder remquo rint rootn round rsqrt sin sincos",
        59: "sinh sinpi sqrt tan tanh tanpi tgamma trunc",
        67: "half_cos half_divide half_exp half_exp2 half_exp10 half_log half_log2 half_log10",
        75: "half_powr half_recip half_rsqrt half_sin half_sqrt half_tan",
        81: "native_cos native_divide native_exp native_exp2 native_exp10 native_log native_log2",
        88: "native_log10 native_powr native_recip native_rsqrt native_sin native_sqrt native_tan",
        95: "fclamp degrees fmax_common fmin_common mix radians step smoothstep sign",
        104: "cross distance length normalize fast_distance fast_length fast_normalize",
        141: "s_abs s_abs_diff s_add_sat u_add_sat s_hadd u_hadd s_rhadd u_rhadd s_clamp u_clamp",
        151: "clz ctz s_mad_hi u_mad_sat s_mad_sat s_max u_max s_min u_min s_mul_hi rotate",
        162: "s_sub_sat u_sub_sat u_upsample s_upsample popcount s_mad24 u_mad24 s_mul24 u_mul24",
        171: "vloadn vstoren vload_half vload_halfn vstore_half vstore_half_r vstore_halfn",
        178: "vstore_halfn_r vloada_halfn vstorea_halfn vstorea_halfn_r shuffle shuffle2",
        184: "printf prefetch bitselect select",
        201: "u_abs u_abs_diff u_mul_hi u_mad_hi",
    }
)

#ifndef CONV_KERNEL_OPS_TD
#define CONV_KERNEL_OPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::conv::kernel";
  let summary = "Launches over linear views of buffers. Internal: it may change in any release";
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    /// On a function argument: its alignment in bytes, and the number of the result it holds.
    static constexpr llvm::StringLiteral kAlign = "kernel.align";
    static constexpr llvm::StringLiteral kResult = "kernel.result";
    /// On a function argument that was added for a result, and so is never read.
    static constexpr llvm::StringLiteral kWriteOnly = "kernel.write_only";
    /// On a nest: the direction, the solver and the config that it comes from, for profilers.
    static constexpr llvm::StringLiteral kLabel = "kernel.label";
    /// On a nest with a prologue: the input that it gives. On that input's view: a mark that it
    /// addresses nothing.
    static constexpr llvm::StringLiteral kPrologueInput = "kernel.prologue_input";
    static constexpr llvm::StringLiteral kVirtual = "kernel.virtual";
    /// On a nest with a tail: the kind of its output, and of each of its last extras.
    static constexpr llvm::StringLiteral kStores = "kernel.stores";
    /// On a map, or on a nest with a prologue: a list of `#kernel.stretch`.
    static constexpr llvm::StringLiteral kStretches = "kernel.stretches";
  }];
}

def Kernel_ViewType : TypeDef<Kernel_Dialect, "View"> {
  let mnemonic = "view";
  let parameters = (ins "::mlir::Type":$elementType);
  let assemblyFormat = "`<` $elementType `>`";
}

def Kernel_AxisAttr : AttrDef<Kernel_Dialect, "Axis"> {
  let mnemonic = "axis";
  let summary = "One loop of a nest; see conv/Plan/Nest.h for the roles";
  let parameters = (ins StringRefParameter<>:$name, StringRefParameter<>:$role, "int64_t":$extent,
                        OptionalParameter<"::mlir::AffineMapAttr">:$numerator,
                        DefaultValuedParameter<"int64_t", "1">:$divisor,
                        DefaultValuedParameter<"int64_t", "-1">:$limit);
  let assemblyFormat = [{
    `<` $name $role $extent (`=` $numerator^)? (`floordiv` $divisor^)? (`below` $limit^)? `>`
  }];
}

def Kernel_StretchAttr : AttrDef<Kernel_Dialect, "Stretch"> {
  let mnemonic = "stretch";
  let summary = "Upsampling and padding along one axis; see conv/Plan/Nest.h";
  let parameters = (ins "int64_t":$axis, "::mlir::AffineMapAttr":$index, "int64_t":$extent,
                        "int64_t":$repeat, StringRefParameter<>:$edge, "::mlir::FloatAttr":$fill);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Kernel_TileAttr : AttrDef<Kernel_Dialect, "Tile"> {
  let mnemonic = "tile";
  let summary = "The schedule of a contraction; see conv/Plan/Plan.h";
  let parameters = (ins StringRefParameter<>:$engine, "int64_t":$rows, "int64_t":$columns,
                        "int64_t":$depth, DefaultValuedParameter<"bool", "false">:$slides,
                        DefaultValuedParameter<"int64_t", "1">:$resident,
                        DefaultValuedParameter<"bool", "false">:$gathers_rows,
                        DefaultValuedParameter<"bool", "false">:$gathers_columns,
                        DefaultValuedParameter<"bool", "false">:$triples,
                        DefaultValuedParameter<"int64_t", "-1">:$multicast,
                        DefaultValuedParameter<"int64_t", "1">:$cluster_parts);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Kernel_RegistersAttr : AttrDef<Kernel_Dialect, "Registers"> {
  let mnemonic = "registers";
  let summary = "The schedule of a stencil; see conv/Plan/Plan.h";
  let parameters = (ins "::mlir::DenseI64ArrayAttr":$sizes,
                        DefaultValuedParameter<"int64_t", "-1">:$lanes);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Kernel_TensorMapAttr : AttrDef<Kernel_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "A TMA descriptor but for its address; see conv/Runtime/Executable.h";
  let parameters = (ins "int64_t":$buffer, "int64_t":$offset, "::mlir::Type":$element,
                        "::mlir::DenseI64ArrayAttr":$extents, "::mlir::DenseI64ArrayAttr":$strides,
                        "::mlir::DenseI64ArrayAttr":$box, "::mlir::DenseI64ArrayAttr":$steps,
                        "::mlir::DenseI64ArrayAttr":$lower, "::mlir::DenseI64ArrayAttr":$upper);
  let assemblyFormat = "`<` struct(params) `>`";
}

class Kernel_Op<string mnemonic, list<Trait> traits = []> : Op<Kernel_Dialect, mnemonic, traits>;

def Kernel_ViewOp : Kernel_Op<"view", [Pure]> {
  let summary = "A strided array in a buffer, indexed by linear functions of a nest's axes";
  let description = [{
    The array starts `offset` bytes into the buffer. Where an index is outside its extent, a read
    gives zero and a store is dropped. The buffer is an argument, the scratch, or a `memref.view` of
    the workspace, and holds the whole array.
  }];
  let arguments = (ins AnyMemRef:$buffer, I64Attr:$offset, AffineMapAttr:$indices,
                       DenseI64ArrayAttr:$extents, DenseI64ArrayAttr:$strides, I64Attr:$align);
  let results = (outs Kernel_ViewType:$view);
  let assemblyFormat = [{
    $buffer `[` $offset `]` $indices `extents` $extents `strides` $strides `align` $align attr-dict
    `:` type($buffer) `->` qualified(type($view))
  }];
  let hasVerifier = 1;
}

def Kernel_NestInterface : OpInterface<"NestOp"> {
  let cppNamespace = "::conv::kernel";
  let description = "One launch: sums of products of its inputs, through an optional epilogue.";
  let methods = [
    InterfaceMethod<"", "::mlir::OperandRange", "getInputs">,
    InterfaceMethod<"", "::mlir::Value", "getOutput">,
    InterfaceMethod<"", "::mlir::OperandRange", "getExtras">,
    InterfaceMethod<"", "::mlir::ArrayAttr", "getAxes">,
    InterfaceMethod<"", "::mlir::Region &", "getEpilogue">,
    InterfaceMethod<"", "::mlir::Region &", "getPrologue">,
    InterfaceMethod<"", "::mlir::Region &", "getTail">,
  ];
}

// The extras are the operands of the epilogue, the loads of the prologue, the loads of the tail,
// and the tail's further stores.
class Kernel_NestOp<string mnemonic, int inputs, dag schedule = (ins), string scheduleFormat = "">
    : Kernel_Op<mnemonic, [Kernel_NestInterface, AttrSizedOperandSegments, IsolatedFromAbove]> {
  let arguments = !con((ins Variadic<Kernel_ViewType>:$inputs, Kernel_ViewType:$output,
                            Variadic<Kernel_ViewType>:$extras,
                            TypedArrayAttrBase<Kernel_AxisAttr, "axes">:$axes), schedule);
  let regions = (region MaxSizedRegion<1>:$epilogue, MaxSizedRegion<1>:$prologue,
                        MaxSizedRegion<1>:$tail);
  let assemblyFormat = "$inputs `into` $output (`with` $extras^)? `over` $axes " # scheduleFormat #
                       "attr-dict `:` type(operands) (`prologue` $prologue^)? " #
                       "(`epilogue` $epilogue^)? (`tail` $tail^)?";
  let hasVerifier = 1;
  let extraClassDefinition =
      "::llvm::LogicalResult $cppClass::verify() { return verifyNest(*this, " # inputs # "); }";
}

def Kernel_ContractOp : Kernel_NestOp<"contract", 2, (ins Kernel_TileAttr:$tile), "`tile` $tile "> {
  let summary = "A matrix product in tiles, whose rows, columns and depth are groups of axes";
}

def Kernel_StencilOp : Kernel_NestOp<"stencil", 2, (ins Kernel_RegistersAttr:$registers),
                                     "`registers` $registers "> {
  let summary = "Sums of products in register tiles, which reuse a patch across taps";
}

def Kernel_ReduceOp : Kernel_NestOp<"reduce", 1> {
  let summary = "Sums of one input or, with no reduction axis, a copy of it";
}

def Kernel_MapOp : Kernel_NestOp<"map", 1> {
  let summary = "A tail alone: it runs on each element of the input, and sums over the row axes";
}

def Kernel_TransformOp
    : Kernel_NestOp<"transform", 1, (ins StrAttr:$basis, StrAttr:$factor), "`by` $basis $factor "> {
  let summary = "Takes each tile to or from its points; see conv/Plan/Transform.h";
}

def Kernel_RepeatOp : Kernel_Op<"repeat", [
    NoTerminator, SingleBlock, NoRegionArguments, HasParent<"::mlir::func::FuncOp">]> {
  let summary = "Runs its launches several times over. Their repeat axes count the turns";
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$turns);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$turns attr-dict-with-keyword $body";
}

def Kernel_ScratchOp : Kernel_Op<"scratch"> {
  let summary = "Memory that the runtime provides for the length of a call";
  let results = (outs StaticShapeMemRefOf<[I8]>:$buffer);
  let assemblyFormat = "attr-dict `:` type($buffer)";
}

def Kernel_CallAsmOp : Kernel_Op<"call_asm"> {
  let summary = "Runs a prebuilt assembly kernel";
  let description = [{
    `words` is the argument block, in 4-byte words. The address `offsets[i]` bytes into buffer `i`
    replaces the two words from byte `slots[i]` on. The grid counts work-items. Code generation adds
    the kernel's code object as `code`.
  }];
  let arguments = (ins StrAttr:$symbol, StrAttr:$file, I64Attr:$metadata_version,
                       Variadic<AnyMemRef>:$buffers, DenseI64ArrayAttr:$offsets,
                       DenseI64ArrayAttr:$slots, DenseI32ArrayAttr:$words, DenseI64ArrayAttr:$grid,
                       DenseI64ArrayAttr:$workgroup, OptionalAttr<StrAttr>:$code);
  let assemblyFormat = [{
    $symbol `in` $file `metadata` $metadata_version `grid` $grid `workgroup` $workgroup
    `words` $words `(` $buffers `)` `offsets` $offsets `slots` $slots attr-dict `:` type($buffers)
  }];
  let hasVerifier = 1;
}

def Kernel_YieldOp : Kernel_Op<"yield", [
    Pure, Terminator,
    ParentOneOf<["ContractOp", "StencilOp", "ReduceOp", "MapOp", "TransformOp"]>]> {
  let summary = "Gives the value of a prologue or an epilogue, or the values of a tail";
  let description = [{
    A tail gives one value for each element or sum that it stores. For each moment it gives three,
    which describe the values that this point stands for: their count, mean and squares.
  }];
  let arguments = (ins Variadic<AnyTypeOf<[F32, I32]>>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Kernel_LaunchOp : Kernel_Op<"launch"> {
  let summary = "Runs a kernel of the module's binary";
  let arguments = (ins StrAttr:$kernel, Variadic<AnyMemRef>:$buffers, I64Attr:$blocks,
                       I64Attr:$threads, I64Attr:$local_bytes,
                       OptionalAttr<TypedArrayAttrBase<Kernel_TensorMapAttr, "tensor maps">>:$maps,
                       UnitAttr:$multiplies, UnitAttr:$moves_registers);
  let assemblyFormat = [{
    $kernel `(` $buffers `)` `blocks` $blocks `threads` $threads `local_bytes` $local_bytes
    (`maps` $maps^)? attr-dict `:` type($buffers)
  }];
  let hasVerifier = 1;
}

def Kernel_BinaryOp : Kernel_Op<"binary", [HasParent<"::mlir::ModuleOp">]> {
  let summary = "PTX, an AMD code object, or CPU code with the offset of each kernel in it";
  let arguments = (ins StrAttr:$code, DictionaryAttr:$entries);
  let assemblyFormat = "`entries` $entries $code attr-dict";
}

#endif // CONV_KERNEL_OPS_TD

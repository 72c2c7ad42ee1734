#ifndef CONV_OPS_TD
#define CONV_OPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Conv_Dialect : Dialect {
  let name = "conv";
  let cppNamespace = "::conv";
  let summary = "Convolutions on tensors: what to compute, and not how";
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let extraClassDeclaration = [{
    /// On a module: the `#conv.target` that its solvers were chosen for.
    static constexpr llvm::StringLiteral kTarget = "conv.target";
    /// On an op: the `#conv.limits` that hold when its solver is chosen again, as at run time.
    static constexpr llvm::StringLiteral kLimits = "conv.limits";
    /// On an op: its math is local, whatever the module's is.
    static constexpr llvm::StringLiteral kLocal = "conv.local";
    /// On a function argument: the number of the result that is written over it.
    static constexpr llvm::StringLiteral kHoldsResult = "conv.holds_result";
  }];
}

def Conv_StorageAttr : AttrDef<Conv_Dialect, "Storage"> {
  let mnemonic = "storage";
  let summary = "The encoding of a tensor that is a strided view, or is not aligned to 16 bytes";
  let description = [{
    Strides count elements, one for each dimension of the type. `align` is in bytes.

    ```mlir
    tensor<8x56x56x32xf16, #conv.storage<strides [200704, 3584, 64, 1] align 2>>
    ```
  }];
  let parameters = (ins OptionalArrayRefParameter<"int64_t">:$strides, "int64_t":$align);
  let assemblyFormat = "`<` `strides` ` ` `[` (`]`) : ($strides^ `]`)? `align` $align `>`";
}

def Conv_TargetAttr : AttrDef<Conv_Dialect, "Target"> {
  let mnemonic = "target";
  let summary = "A device, the arithmetic that may be used on it, and MIOpen's switches";
  let parameters = (ins StringRefParameter<>:$name, "int64_t":$compute_units, "int64_t":$max_alloc,
                        StringRefParameter<>:$math, StringRefParameter<"", [{""}]>:$switches,
                        StringRefParameter<"", [{""}]>:$kernel_path);
  let assemblyFormat = "`<` $name `,` struct($compute_units, $max_alloc, $math, $switches, $kernel_path) `>`";
}

def Conv_LimitsAttr : AttrDef<Conv_Dialect, "Limits"> {
  let mnemonic = "limits";
  let summary = "The options of `--conv-select-algorithm` that a later choice must keep to";
  let parameters = (ins StringRefParameter<>:$policy, StringRefParameter<"", [{""}]>:$algorithm,
                        "int64_t":$workspace);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Conv_Tensor : RankedTensorOf<[F32, F16, BF16, F8E4M3FN, F8E5M2, I8, I32]>;

def Conv_OpInterface : OpInterface<"ConvOp"> {
  let cppNamespace = "::conv";
  let description = "A convolution in any direction.";
  let methods = [
    InterfaceMethod<"", "::conv::Direction", "getDirection">,
    InterfaceMethod<"Throws if an attribute is malformed.", "::conv::Convolution", "getConvolution">,
    InterfaceMethod<"", "::mlir::ArrayAttr", "getLayouts">,
    InterfaceMethod<"", "::mlir::OperandRange", "getExtras">,
    InterfaceMethod<"", "::mlir::ArrayAttr", "getExtraLayoutsAttr">,
    InterfaceMethod<"", "::mlir::Region &", "getEpilogue">,
    InterfaceMethod<"", "::std::optional<::llvm::StringRef>", "getSolver">,
    InterfaceMethod<"", "::std::optional<::llvm::StringRef>", "getConfig">,
    InterfaceMethod<"", "void", "setSolver", (ins "::std::optional<::llvm::StringRef>":$name)>,
    InterfaceMethod<"", "void", "setConfig", (ins "::std::optional<::llvm::StringRef>":$name)>,
  ];
}

// What all four ops have: a layout for each operand and the result, an optional epilogue, and the
// solver once one is chosen.
class Conv_Op<string mnemonic, string direction, dag operands, dag window, list<Trait> traits>
    : Op<Conv_Dialect, mnemonic, !listconcat([Pure, IsolatedFromAbove, Conv_OpInterface], traits)> {
  let arguments = !con(operands, (ins Variadic<Conv_Tensor>:$extras, StrArrayAttr:$layouts), window,
                       (ins OptionalAttr<F32Attr>:$lowp_quant,
                            OptionalAttr<StrArrayAttr>:$extra_layouts,
                            OptionalAttr<StrAttr>:$solver, OptionalAttr<StrAttr>:$config));
  let results = (outs Conv_Tensor:$result);
  let regions = (region MaxSizedRegion<1>:$epilogue);
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    static Direction getDirection() { return Direction::}] # direction # [{; }
    Convolution getConvolution();
  }];
  code verifiers = [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyShapes(*this); }
    ::llvm::LogicalResult $cppClass::verifyRegions() { return verifyEpilogue(*this); }
  }];
  string commonFormat = "`lowp_quant` $lowp_quant | `solver` $solver | `config` $config";
  string resultFormat = [{
    `->` type($result) `` custom<Epilogue>($extras, type($extras), $extra_layouts, $epilogue)
  }];
}

class Conv_FilterOp<string mnemonic, string direction, string first, string second,
                    list<Trait> traits = []>
    : Conv_Op<mnemonic, direction, !dag(ins, [Conv_Tensor, Conv_Tensor], [first, second]),
              (ins OptionalAttr<DenseI64ArrayAttr>:$strides,
                   OptionalAttr<DenseI64ArrayAttr>:$dilations,
                   OptionalAttr<AnyAttrOf<[ArrayAttr, StrAttr]>>:$padding,
                   OptionalAttr<I64Attr>:$groups, UnitAttr:$transposed,
                   OptionalAttr<DenseI64ArrayAttr>:$output_padding), traits> {
  let assemblyFormat = "$" # first # "`,` $" # second # [{ `layouts` custom<Layouts>($layouts)
    oilist(`strides` custom<Numbers>($strides) | `dilations` custom<Numbers>($dilations)
           | `padding` custom<Padding>($padding) | `groups` $groups | `transposed` $transposed
           | `output_padding` custom<Numbers>($output_padding) |
    }] # commonFormat # ") attr-dict `:` `(` type($" # first #
    ") `,` type($" # second # ") `)`" # resultFormat;
  let extraClassDefinition = verifiers # [{
    Convolution $cppClass::getConvolution() { return readConvolution(*this); }
  }];
}

def Conv_ForwardOp
    : Conv_FilterOp<"forward", "Forward", "x", "w", [InferShapedTypeOpAdaptor]> {
  let summary = "Cross-correlates a batch of images with a bank of filters";
  let description = [{
    Along each of 1 to 3 spatial axes, and within each group,
    `y[n, k, o] = sum(c, r) x[n, c, o * stride + r * dilation - pad_low] * w[k, c, r]`.
    Reads outside `x` give zero. Sums are kept in f32, or i32 for i8, and rounded once.

    With `transposed`, the op is the data gradient of that convolution: the filter's `k` dimension
    matches the channels of `x`, and `output_padding` lengthens the result at its high end.

    ```mlir
    %y = conv.forward %x, %w layouts [nhwc, khwc, nhwc] strides [2, 2] padding [1, [0, 1]]
        : (tensor<8x56x56x64xf16>, tensor<128x3x3x64xf16>) -> tensor<8x28x28x128xf16>
    ```
  }];
}

def Conv_BackwardDataOp : Conv_FilterOp<"backward_data", "BackwardData", "dy", "w"> {
  let summary = "The gradient of `conv.forward` with respect to its images";
  let description = [{
    The attributes are those of the forward op. The result type states the shape of `x`, since
    several shapes of `x` give the same `y` under a stride.
  }];
}

def Conv_BackwardWeightsOp : Conv_FilterOp<"backward_weights", "BackwardWeights", "x", "dy"> {
  let summary = "The gradient of `conv.forward` with respect to its filters";
  let description = [{
    The attributes are those of the forward op. The result type states the shape of `w`.
  }];
}

def Conv_BackwardBiasOp : Conv_Op<"backward_bias", "BackwardBias", (ins Conv_Tensor:$dy),
                                  (ins),
                                  [InferShapedTypeOpAdaptor]> {
  let summary = "Sums an output gradient over everything but its channels";
  let description = [{
    ```mlir
    %db = conv.backward_bias %dy layouts [nhwc, c] : (tensor<8x28x28x128xf16>) -> tensor<128xf16>
    ```
  }];
  let assemblyFormat = "$dy `layouts` custom<Layouts>($layouts) oilist(" # commonFormat #
                       ") attr-dict `:` `(` type($dy) `)`" # resultFormat;
  let extraClassDefinition = verifiers # [{
    Convolution $cppClass::getConvolution() { return {.lowpQuant = readLowpQuant(*this)}; }
  }];
}

def Conv_MapOp : Op<Conv_Dialect, "map", [Pure, IsolatedFromAbove]> {
  let summary = "Runs a region of scalar ops on each element, with several results and sums";
  let description = [{
    The first operand has every dimension, and `as` names them by letters among `n k c d h w`. Each
    other operand has some of them, and is broadcast along the rest. The region holds the ops of an
    epilogue. It takes one element of each operand, widened to f32 or i32, and yields one value for
    each result.

    A plain result stores its value, rounded. A `sum`, a `mean` or a `variance` is taken over the
    dimensions that the result lacks, in f32 and in a fixed order. The variance divides by the count.
    An operand or a sum whose extent along `c` divides the map's is by groups of neighbouring
    channels.

    After a conv op, a map is its tail; before one, its prologue. `placement` says where it runs:
    `tail`, `prologue` or `alone`. It changes nothing but the order of the sums.

    ```mlir
    %act, %mean, %var = conv.map(%v = %y : tensor<8x28x28x64xf16> as nhwc)
        -> (tensor<8x28x28x64xf16> as nhwc, mean tensor<64xf32> as c, variance tensor<64xf32> as c) {
      %t = math.tanh %v : f32
      conv.yield %t, %v, %v : f32, f32, f32
    }
    ```
  }];
  let arguments = (ins Variadic<Conv_Tensor>:$inputs, StrArrayAttr:$input_layouts,
                       StrArrayAttr:$result_layouts, StrArrayAttr:$result_kinds,
                       OptionalAttr<StrAttr>:$placement);
  let results = (outs Variadic<Conv_Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def Conv_ViewOp : Op<Conv_Dialect, "view", [Pure]> {
  let summary = "Concatenates images along their channels, upsamples them and pads them";
  let description = [{
    The sources and the result share one layout. `upsample` repeats each pixel along each spatial
    axis. Then `padding`, a number or `[low, high]` for each axis, adds pixels by that axis's mode:
    `constant`, which is `fill`; `reflect`, about the outermost pixel; `replicate`; or `circular`.
    A causal pad is `[taps - 1, 0]`. Where a constant edge meets another, the corner is `fill`.

    `placement` is `prologue` if the conv op that follows loads through the view, or else `alone`.

    ```mlir
    %v = conv.view %a, %b layout nhwc upsample [2, 2] padding [1, 1] modes [reflect, reflect]
        : (tensor<1x8x8x16xf16>, tensor<1x8x8x48xf16>) -> tensor<1x18x18x64xf16>
    ```
  }];
  let arguments = (ins Variadic<Conv_Tensor>:$sources, StrAttr:$layout,
                       OptionalAttr<DenseI64ArrayAttr>:$upsample, OptionalAttr<ArrayAttr>:$padding,
                       OptionalAttr<StrArrayAttr>:$modes, OptionalAttr<F64Attr>:$fill,
                       OptionalAttr<StrAttr>:$placement);
  let results = (outs Conv_Tensor:$result);
  let assemblyFormat = [{
    $sources `layout` custom<Word>($layout)
    oilist(`upsample` custom<Numbers>($upsample) | `padding` $padding
           | `modes` custom<Layouts>($modes) | `fill` $fill | `placement` custom<Word>($placement))
    attr-dict `:` functional-type($sources, $result)
  }];
  let hasVerifier = 1;
}

def Conv_YieldOp : Op<Conv_Dialect, "yield", [
    Pure, Terminator,
    ParentOneOf<["ForwardOp", "BackwardDataOp", "BackwardWeightsOp", "BackwardBiasOp", "MapOp",
                 "CallOp"]>]> {
  let summary = "Gives the value of an epilogue, the values of a map, or the tensor of a call";
  let description = [{
    An epilogue runs on each element of the result before it is rounded. It takes the sum, and the
    matching element of each further tensor, widened to f32 or i32. `as` names the dimensions of the
    result that such a tensor has; it is broadcast along the others.

    ```mlir
    epilogue(%sum: f32, %b = %bias : tensor<128xf16> as c) {
      %biased = arith.addf %sum, %b : f32
      conv.yield %biased : f32
    }
    ```
  }];
  let arguments = (ins Variadic<AnyTypeOf<[F32, I32, Conv_Tensor]>>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Outside a map there is only one.
    ::mlir::Value getValue() { return getOperand(0); }
  }];
}

def Conv_Operand
    : AnyTypeOf<[Conv_Tensor, MemRefOf<[F32, F16, BF16, F8E4M3FN, F8E5M2, I8, I32]>]>;

def Conv_CallOp : Op<Conv_Dialect, "call", [
    IsolatedFromAbove, DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "A convolution in destination style, on tensors or on buffers";
  let description = [{
    The body takes a tensor for each input, holds conv ops, and yields what overwrites the
    destination. It stays on tensors when the call is bufferized. A buffer may be both an input and
    the destination if only the last epilogue reads it. `--conv-outline` and bufferization make this
    op, and `--convert-conv-to-runtime` lowers it.

    ```mlir
    conv.call ins(%x, %w : memref<1x4x9xf32>, memref<2x4x3xf32>) outs(%y : memref<1x2x7xf32>) {
    ^bb0(%images: tensor<1x4x9xf32>, %filters: tensor<2x4x3xf32>):
      %sums = conv.forward %images, %filters layouts [ncw, kcw, ncw]
          : (tensor<1x4x9xf32>, tensor<2x4x3xf32>) -> tensor<1x2x7xf32>
      conv.yield %sums : tensor<1x2x7xf32>
    }
    ```

    Stored IR may have `source "func.func @layer..."` in the place of the body. It is verified, and
    becomes a body when it is parsed or, from bytecode and the generic syntax, in the first pass
    that needs one.
  }];
  let arguments = (ins Variadic<Conv_Operand>:$inputs, Conv_Operand:$destination,
                       OptionalAttr<StrAttr>:$source);
  let results = (outs Optional<Conv_Tensor>:$result);
  let regions = (region VariadicRegion<SizedRegion<1>>:$bodies);
  let assemblyFormat = [{
    `ins` `(` $inputs `:` type($inputs) `)` `outs` `(` $destination `:` type($destination) `)`
    (`->` type($result)^)? custom<CallBody>($source, $bodies) attr-dict
  }];
  let hasRegionVerifier = 1;
  let useCustomPropertiesEncoding = 1;
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getDestinationMutable(); }
    /// A stored call has one only after `upgradeCalls`.
    ::mlir::Block &getBody() { return getBodies().front().front(); }
  }];
}

#endif // CONV_OPS_TD

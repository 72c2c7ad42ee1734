// MIOpen's direct assembly kernel for the usual first layer of an ImageNet model.
#include "AmdCost.h"
#include "Miopen.h"

namespace conv::miopen {

constexpr Clause kChip{"chip", "the kernel is built for those", [](const Context &at) {
                         return requireChip(at, {"gfx800", "gfx802", "gfx803", "gfx804", "gfx900",
                                                 "gfx904", "gfx906", "gfx908"});
                       }};

constexpr Clause kIsStem{
    "imagenet-stem",
    "the kernel takes 3x224x224 images and 64x3x7x7 filters, with pads of 3 and strides of 2",
    [](const Context &at) -> Objection {
      const Extents &x = at.normal.x.extents, &w = at.normal.w.extents;
      if (x[2] != 224 || x[3] != 224 || w != Extents{64, 3, 7, 7})
        return concat("x is ", describe(x), " and w is ", describe(w));
      Objection pads = requireAll(at, "pads", &Window::padLow, 3);
      return pads ? pads : requireAll(at, "strides", &Window::stride, 2);
    }};

static std::vector<Candidate> stemCandidates(const Context &at) {
  KernelView view = KernelView::of(at.normal);
  // A work-item computes 4 rows of 2 filters. The last word is the padding value, 0.0.
  return callCandidates(
      at, stemCallUs(at),
      {.file = "conv7x7c3h224w224k64u2v2p3q3f1.s",
       .symbol = "gcnAsmConv7x7c3h224w224k64u2v2p3q3f1",
       .grid = {roundUp(view.ow, 64), ceilDiv(view.oh, 4) * roundUp(view.k / 2, 8), view.n},
       .workgroup = {64, 8, 1},
       .words = std::vector<int32_t>(7),
       .pointers = {{0, kFirstInputBuffer}, {8, kFirstInputBuffer + 1}, {16, kResultBuffer}}});
}

std::span<const Solver> stemSolvers() {
  static const Solver solver{"ConvAsm7x7c3h224w224k64u2v2p3q3f1",
                             Algorithm::Direct,
                             assemblyClauses({kChip, kForward, kF32, kIsStem, kNoEpilogue}),
                             stemCandidates,
                             "",
                             noWorkspace,
                             directTimeUs};
  return {&solver, 1};
}

} // namespace conv::miopen

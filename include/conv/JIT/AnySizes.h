// Compiling one convolution for any batch and image. Its sizes fall into a few classes, by their
// pixels. Each class has a variant: general kernels, chosen for a typical size of the class.
#pragma once

#include "conv/JIT/Compiler.h"
#include "conv/Runtime/Variants.h"

namespace conv {

struct SizeClass {
  /// From 0 for an empty batch, up to the last, whose indices take 64 bits.
  int64_t number = 0;
  /// Under 'same' padding, the remainders of the extents by their strides, as one number.
  int64_t remainders = 0;

  auto operator<=>(const SizeClass &) const = default;
};

class GeneralSource {
public:
  /// `entry` must be one conv op, whose channels and filter are static. Its `?` extents are
  /// arguments or, if it has none, its batch and its whole image. Throws `NeedsExactSizes`.
  GeneralSource(const Source &source, std::string_view entry, CompileOptions options);
  GeneralSource(const Call &call, const CompileOptions &options);

  /// Nothing, with a line in the log, where these throw that. Under exact shapes, also nothing
  /// for a source that has no `?`.
  static std::optional<GeneralSource> of(const Call &call, const CompileOptions &options);
  static std::optional<GeneralSource> of(const Source &source, std::string_view entry,
                                         const CompileOptions &options);

  /// The sizes that the source or the call has, if it has no `?`.
  Extents sample;

  /// Makes one of the sample's sizes a constant.
  void fix(size_t number);

  /// Refuses sizes that the convolution cannot have.
  SizeClass classOf(std::span<const int64_t> sizes) const;
  /// The class to try if the variant of `tried` does not take a size.
  std::optional<SizeClass> classAfter(SizeClass tried) const;
  /// The most pixels of each class from 1 on, but for those that have no end.
  Extents classEnds() const;
  /// In the order in which they are tried.
  std::vector<SizeClass> allClasses() const;

  /// The op at the typical size of the class, marked as taking any.
  Source sourceOf(SizeClass sizes) const;
  Problem problemOf(SizeClass sizes) const;
  /// Through the kernel cache. Nothing, with a warning, if no general kernel applies.
  std::optional<Executable> variantOf(SizeClass sizes, Device *device) const;
  /// What runs where no variant does. It takes these sizes alone.
  Executable exactVariantOf(std::span<const int64_t> sizes, Device *device) const;
  /// Every variant, as one file holds them.
  Executable whole(Device *device) const;

  /// The variant that runs at `sizes`, and its class unless it is exact.
  std::pair<Executable, std::optional<SizeClass>> variantFor(std::span<const int64_t> sizes,
                                                             Device *device) const;

  CompileOptions options;
  /// Those for a typical size, which need not fit the device.
  CompileOptions generalOptions() const;

private:
  struct Step {
    int64_t typicalPixels, mostPixels;
    /// The class takes only the widths that the one divides, and that are at most the other.
    int64_t widthMultiple = 1, widthLimit = kMaxExtent;
  };

  const Step &stepOf(SizeClass sizes) const {
    return steps[std::max<int64_t>(sizes.number, 1) - 1];
  }
  /// The least value of a spatial size that gives a few outputs.
  int64_t roomyExtent(size_t number) const;
  /// The classes for large sizes of particular widths, but for their pixels.
  std::vector<Step> stepsByWidth() const;
  void cutIntoClasses();
  Extents typicalSizesOf(SizeClass sizes) const;
  /// For general kernels if there is a class.
  Source sourceAt(const Extents &sizes, std::optional<SizeClass> general) const;
  Executable compileOnce(const Source &text, const CompileOptions &with, Device *device) const;

  Source source;
  /// At some valid size.
  Problem problem;
  /// One value alone for a size that is no argument.
  std::vector<Interval> ranges;
  /// The classes from 1 on.
  std::vector<Step> steps;
  std::vector<double> factors;
};

/// Compiles each variant when a call first needs it.
std::unique_ptr<Variants> compileOnDemand(GeneralSource source, Device &device);

} // namespace conv

// One call of the core: draws its arguments, makes it, and judges what comes of it.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "buffer.h"
#include "draw.h"
#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops::fuzz {

enum class Mode : uint8_t {
  kQuick,     // arrays of a few thousand elements at most
  kThorough,  // larger ones too
  kCrowded,   // large, valid arguments on kCrowd real threads
};

inline constexpr int kCrowd = 16;

enum class Outcome : uint8_t { kDone, kRefused, kOutOfMemory, kTooSlowToTry };

struct Verdict {
  Outcome outcome = Outcome::kTooSlowToTry;
  int64_t threads = 0;  // the most that were started at once
};

// kSome promises that the time does not grow with the argument's size, unless the scratch does.
enum class Reads : uint8_t { kAll, kSome };

enum class Strides : uint8_t { kAny, kContiguous };

// Now and then, what is drawn here is wrong on purpose.
class Trial {
 public:
  Trial(std::span<const uint8_t> bytes, Mode mode);

  Draw& draw() { return draw_; }
  bool errs_one_in(int64_t times) { return mode_ != Mode::kCrowded && draw_.one_in(times); }

  // Mostly small, seldom near `most`, and sometimes zero or enormous.
  int64_t size(int64_t most);
  // The same, or negative.
  int64_t count(int64_t most);
  double number(std::initializer_list<double> ordinary);
  DType float_type();
  DType index_type();
  DType type_beside(DType features);

  template <class Enum>
  Enum option(Enum last) {
    return static_cast<Enum>(draw_.below(errs_one_in(64) ? 256 : static_cast<int>(last) + 1));
  }

  ConstView input(DType dtype, const Dims& shape, Values values = {}, Reads reads = Reads::kAll,
                  Strides strides = Strides::kAny);
  // Of so many clouds, which have `total` rows between them.
  ConstView offsets(int64_t clouds, int64_t total);
  View output(DType dtype, const Dims& shape, Strides strides = Strides::kContiguous);
  std::optional<View> optional_output(DType dtype, const Dims& shape, Strides strides);
  View overwrite_last_input();
  // The indices may name an element twice, and which of two threads writes it last is then open.
  void let_tasks_collide() { tasks_may_collide_ = true; }

  // Makes the call plainly, and again with other threads, scratch and thresholds. Throws
  // std::runtime_error if it breaks a promise of the headers'.
  void call(const std::function<void(const Context&)>& body);

  Verdict verdict() const { return verdict_; }

 private:
  struct Run;

  View argument(DType dtype, Dims shape, Strides strides, bool is_output);
  void spoil(DType& dtype, Dims& shape);
  void spoil(View& view);
  Context draw_threads_and_thresholds();
  Run run(const std::function<void(const Context&)>& body, bool plainly);
  void require(bool kept, std::string_view promise) const;

  Draw draw_;
  Mode mode_;
  double most_elements_;
  std::deque<Buffer> buffers_;
  std::vector<View> views_;
  bool drew_extreme_ = false;
  bool too_slow_ = false;
  bool tasks_may_collide_ = false;
  Verdict verdict_;
};

}  // namespace voxops::fuzz

#include "trial.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <memory_resource>
#include <new>
#include <stdexcept>
#include <string>
#include <thread>

#include "base/check.h"
#include "base/dtype.h"
#include "cpu/isa.h"
#include "cpu/thresholds.h"

namespace voxops::fuzz {
namespace {

constexpr double kRefusedElements = 0x1p48;
constexpr double kEnormousElements = 0x1p23;

// Hands out dirty memory, and refuses what is too large or comes too late.
class WatchedScratch final : public std::pmr::memory_resource {
 public:
  WatchedScratch(int dirt, size_t largest, int64_t requests)
      : dirt_(dirt), largest_(largest), requests_left_(requests) {}

  bool was_used_as_promised() const { return lent_ == 0 && !asked_by_another_; }

 private:
  void* do_allocate(size_t bytes, size_t alignment) override {
    if (std::this_thread::get_id() != caller_) asked_by_another_ = true;
    if (bytes > largest_ || requests_left_-- == 0) throw std::bad_alloc();
    lent_ += bytes;
    return std::memset(std::pmr::new_delete_resource()->allocate(bytes, alignment), dirt_, bytes);
  }

  void do_deallocate(void* data, size_t bytes, size_t alignment) override {
    lent_ -= bytes;
    std::pmr::new_delete_resource()->deallocate(data, bytes, alignment);
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  int dirt_;
  size_t largest_;
  int64_t requests_left_;
  size_t lent_ = 0;
  std::thread::id caller_ = std::this_thread::get_id();
  bool asked_by_another_ = false;
};

// The last member takes every task, so its scratch must exist, and no thread has to start.
int32_t run_last_first(int64_t /*begin*/, int64_t end, int64_t /*grain*/, RangeBody body,
                       void* state) {
  body(end - 1, end, state);
  return 0;
}

int64_t most_threads_started = 0;

int32_t run_and_count(int64_t begin, int64_t end, int64_t grain, RangeBody body, void* state) {
  most_threads_started = std::max(most_threads_started, end - begin);
  return run_on_new_threads(begin, end, grain, body, state);
}

// Puts back what other tests in the same process rely on.
class Settings {
 public:
  Settings() = default;
  Settings(const Settings&) = delete;
  Settings& operator=(const Settings&) = delete;
  ~Settings() {
    cpu::thresholds = {};
    cpu::force_isa(isa_);
  }

 private:
  std::string_view isa_ = cpu::active_isa();
};

std::string describe(const std::vector<View>& views) {
  std::string text;
  for (const View& view : views) {
    text += "  type " + std::to_string(static_cast<int>(view.dtype)) + ", shape " +
            to_string(view.shape) + ", strides " + to_string(view.strides) + "\n";
  }
  return text;
}

bool is_traced() {
  static const bool traced = std::getenv("VOXOPS_FUZZ_TRACE") != nullptr;
  return traced;
}

}  // namespace

Trial::Trial(std::span<const uint8_t> bytes, Mode mode)
    : draw_(bytes),
      mode_(mode),
      most_elements_(mode == Mode::kQuick      ? 0x1p12
                     : mode == Mode::kThorough ? 0x1p16
                                               : 0x1p21) {}

int64_t Trial::size(int64_t most) {
  if (mode_ == Mode::kCrowded) return 1 + draw_.below(most);
  const int64_t kind = draw_.below(64);
  // Only beside a zero can an enormous size get past the checks, so each makes the other likelier.
  if (kind >= (drew_extreme_ ? 48 : 61)) {
    drew_extreme_ = true;
    return draw_.one_in(2) ? draw_.enormous() : 0;
  }
  if (mode_ == Mode::kQuick) most = std::min<int64_t>(most, 300);
  if (kind >= 52) return 1 + draw_.below(most);
  return 1 + draw_.below(std::min<int64_t>(most, kind >= 36 ? 20 : 4));
}

int64_t Trial::count(int64_t most) {
  return errs_one_in(64) ? draw_.among<int64_t>({-1, -7, kLowest}) : size(most);
}

double Trial::number(std::initializer_list<double> ordinary) {
  if (!errs_one_in(16)) return draw_.among(ordinary);
  const auto magnitude =
      draw_.among<double>({0, 5e-324, 1e-45, 1e-30, 1e-8, 1e8, 1e30, 1e300, HUGE_VAL, NAN});
  return draw_.one_in(4) ? -magnitude : magnitude;
}

DType Trial::float_type() {
  return draw_.among({DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16});
}

DType Trial::index_type() { return draw_.among({DType::kInt64, DType::kInt32}); }

DType Trial::type_beside(DType features) {
  return is_half(features) && draw_.one_in(2) ? DType::kFloat32 : features;
}

void Trial::spoil(DType& dtype, Dims& shape) {
  if (shape.rank() == 0) return;  // taken from an argument that was spoilt already
  std::vector<int64_t> sizes(shape.begin(), shape.end());
  const int64_t axis = draw_.below(shape.rank());
  switch (draw_.below(5)) {
    case 0: dtype = static_cast<DType>(draw_.below(9)); break;
    case 1: sizes[axis] = count(8); break;
    case 2: sizes[axis] = draw_.among<int64_t>({0, -1, kLowest, kHighest}); break;
    case 3: sizes.resize(axis); break;
    default: sizes.resize(sizes.size() + draw_.below(Dims::kMaxRank + 1 - sizes.size()), 1);
  }
  shape = Dims(sizes);
}

// Says nothing false of the memory, unless the core can tell.
void Trial::spoil(View& view) {
  if (view.shape.rank() == 0) return;
  const auto axis = static_cast<int>(draw_.below(view.shape.rank()));
  const bool never_stepped = view.shape[axis] == 1 || view.empty();
  switch (draw_.below(8)) {
    case 0: view.data = nullptr; break;
    case 1: view.strides = Dims(); break;
    case 2: view.strides[axis] = draw_.among({kHighest, kLowest, int64_t{1} << 61}); break;
    default:
      if (never_stepped) view.strides[axis] = draw_.among({1, -1}) * draw_.enormous();
  }
}

View Trial::argument(DType dtype, Dims shape, Strides strides, bool is_output) {
  if (errs_one_in(64)) spoil(dtype, shape);
  // An array too large to hold repeats itself along its longest axes.
  Dims held = shape;
  for (int axis = 0; axis < held.rank(); ++axis) held[axis] = std::max<int64_t>(held[axis], 1);
  while (elements_of(held) > most_elements_) {
    held[static_cast<int>(std::ranges::max_element(held) - held.begin())] = 1;
  }
  const bool odd = strides == Strides::kAny ? draw_.one_in(2) : errs_one_in(64);
  Dims steps =
      odd ? odd_strides(draw_, held, !is_output || errs_one_in(8)) : contiguous_strides(held);
  for (int axis = 0; axis < held.rank(); ++axis) {
    if (held[axis] < shape[axis]) steps[axis] = 0;
  }
  if (!odd && elements_of(shape) == 0) steps = contiguous_strides(shape);
  View view = buffers_.emplace_back(dtype, shape, steps, draw_.among({0, 0, 0, 0, 1, 3})).view();
  if (errs_one_in(32)) spoil(view);
  return views_.emplace_back(view);
}

ConstView Trial::input(DType dtype, const Dims& shape, Values values, Reads reads,
                       Strides strides) {
  const View view = argument(dtype, shape, strides, false);
  const double elements = elements_of(view.shape);
  if (elements > most_elements_ &&
      elements < (reads == Reads::kAll ? kRefusedElements : kEnormousElements)) {
    too_slow_ = true;
  }
  if (!too_slow_) buffers_.back().fill(draw_, values, mode_ == Mode::kCrowded);
  return view;
}

ConstView Trial::offsets(int64_t clouds, int64_t total) {
  const ConstView view =
      input(index_type(), {std::min(clouds, kHighest - 1) + 1}, {0, static_cast<double>(total)});
  if (elements_of(view.shape) <= most_elements_ && !errs_one_in(16)) {
    buffers_.back().fill_with_offsets(draw_, total);
  }
  return view;
}

View Trial::output(DType dtype, const Dims& shape, Strides strides) {
  const View view = argument(dtype, shape, strides, true);
  buffers_.back().allow_writes();
  return view;
}

std::optional<View> Trial::optional_output(DType dtype, const Dims& shape, Strides strides) {
  return draw_.one_in(4) ? std::nullopt : std::optional(output(dtype, shape, strides));
}

View Trial::overwrite_last_input() {
  buffers_.back().allow_writes();
  return views_.back();
}

struct Trial::Run {
  Outcome outcome = Outcome::kDone;
  std::vector<std::vector<uint64_t>> results;
};

Context Trial::draw_threads_and_thresholds() {
  Context context{.threads = kCrowd, .parallel_for = run_and_count};
  if (mode_ != Mode::kCrowded) {
    const bool real = draw_.one_in(32);
    if (!real) context.parallel_for = run_last_first;
    context.threads = real ? 3 : draw_.among({2, 3, 5, 16, 64, 1000, 1, 0, -1});
  }
  if (!draw_.one_in(mode_ == Mode::kCrowded ? 2 : 8)) {
    cpu::thresholds.work_per_thread = draw_.among({1, 64});
  }
  if (draw_.one_in(3)) cpu::thresholds.cached_bytes = 0;
  if (draw_.one_in(3)) cpu::thresholds.cached_bytes_per_thread = draw_.among({0, 1 << 10, 1 << 14});
  return context;
}

Trial::Run Trial::run(const std::function<void(const Context&)>& body, bool plainly) {
  Context context = plainly ? Context{.threads = 1} : draw_threads_and_thresholds();
  const int64_t requests = !plainly && errs_one_in(16) ? draw_.below(16) : kHighest;
  WatchedScratch scratch(plainly ? 0 : 0xFF, static_cast<size_t>(256 * most_elements_), requests);
  context.scratch = &scratch;
  if (is_traced()) {
    std::cerr << "  " << cpu::active_isa() << ", " << context.threads << " threads, thresholds "
              << to_string({cpu::thresholds.work_per_thread, cpu::thresholds.cached_bytes,
                            cpu::thresholds.cached_bytes_per_thread})
              << "\n";
  }

  Run run;
  const auto note = [&](Outcome outcome, const std::exception& error) {
    run.outcome = outcome;
    if (is_traced()) std::cerr << "  " << error.what() << "\n";
    require(std::string_view(error.what()).starts_with(std::string(running_operator()) + ": "),
            "an error names its operator");
  };
  try {
    body(context);
  } catch (const std::invalid_argument& error) {
    note(Outcome::kRefused, error);
  } catch (const std::out_of_range& error) {
    note(Outcome::kRefused, error);
  } catch (const std::bad_alloc& error) {
    note(Outcome::kOutOfMemory, error);
  }
  require(scratch.was_used_as_promised(), "only the caller asks for scratch, and gives it back");
  for (Buffer& buffer : buffers_) {
    if (run.outcome != Outcome::kRefused && elements_of(buffer.view().shape) <= most_elements_) {
      run.results.push_back(buffer.take_results());
    }
    require(buffer.is_unchanged(), "only outputs are written, and none before a refusal");
  }
  return run;
}

void Trial::call(const std::function<void(const Context&)>& body) {
  if (too_slow_) return;
  if (is_traced()) std::cerr << describe(views_);
  const Settings settings;
  static const auto isas = cpu::available_isas();
  cpu::force_isa(isas[draw_.below(std::ssize(isas))]);
  most_threads_started = 0;
  const Run plain = run(body, true), other = run(body, false);
  verdict_ = {other.outcome, most_threads_started};
  if (plain.outcome == Outcome::kOutOfMemory || other.outcome == Outcome::kOutOfMemory) return;
  if (tasks_may_collide_ && most_threads_started > 1) return;
  require(plain.outcome == other.outcome && plain.results == other.results,
          "no result depends on the threads or the memory");
}

void Trial::require(bool kept, std::string_view promise) const {
  if (kept) return;
  throw std::runtime_error(std::string(running_operator()) + " breaks the promise that " +
                           std::string(promise) + ", given\n" + describe(views_));
}

}  // namespace voxops::fuzz

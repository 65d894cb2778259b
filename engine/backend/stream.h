#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "engine/backend/array_args.h"
#include "engine/backend/kernel_args.h"
#include "engine/backend/matrix_args.h"
#include "engine/backend/quantized_args.h"

namespace tensoryard {

class Account;
class Device;

// An ordered queue of kernels on one device. Its methods are the kernels that the device offers.
//
// A call may return before its work has run, unless it returns a value. A kernel that a device
// cannot offer returns UNIMPLEMENTED, with the op's operands unchanged, and the op then runs on the
// host.
// One thread at a time queues kernels. Any thread may call WaitFor and Cancel.
class Stream {
 public:
  explicit Stream(Device& device) : device_(device) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  Device& device() const { return device_; }
  // The account of the session that holds this stream now.
  Account& account() const { return *account_; }

  // Makes long kernels stop at their next block and return CANCELLED.
  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  void Resume() { cancelled_.store(false, std::memory_order_relaxed); }
  bool cancelled() const { return leader_->cancelled_.load(std::memory_order_relaxed); }
  // From now on this stream counts as cancelled when `leader` is, which may be the stream itself.
  void CancelWith(Stream& leader) { leader_ = &leader; }

  // Runs `task(0)` to `task(count - 1)` on the host, in any order and on as many cores as this
  // stream can get, and waits for them. A task should be worth waking a thread: 50 us or more.
  virtual absl::Status ForEach(std::int64_t count, absl::FunctionRef<void(std::int64_t)> task) {
    for (std::int64_t i = 0; i < count && !cancelled(); ++i) task(i);
    return CancellationStatus();
  }

  // Runs `work` on the host, whose calls to BLAS and LAPACK then use as many cores as it can get.
  virtual void WithAllCores(absl::FunctionRef<void()> work) { work(); }

  absl::Status CancellationStatus() const {
    return cancelled() ? absl::CancelledError("cancelled") : absl::OkStatus();
  }

  // Makes later work on this stream wait for all that is now queued on `other`, a stream of the
  // same device.
  virtual absl::Status WaitFor(Stream& other) = 0;
  // Calls `done`, on any thread, once all that is now queued has run or failed.
  virtual void WhenIdle(absl::AnyInvocable<void(absl::Status)> done) = 0;

  // Calls `queue`, which queues kernels, and later calls `report`, on any thread, with the time
  // that the device spent on them. The report comes before any later WhenIdle callback. After a
  // failure there may be no report.
  virtual absl::Status Timed(absl::FunctionRef<absl::Status()> queue,
                             absl::AnyInvocable<void(std::chrono::nanoseconds)> report) {
    const auto start = std::chrono::steady_clock::now();
    absl::Status status = queue();
    if (status.ok()) report(std::chrono::steady_clock::now() - start);
    return status;
  }

  // A device may check indices only as its kernels run. Such a kernel returns OK, touches nothing
  // out of range, and leaves its check open. WhenChecked collects all open checks, and later calls
  // `done`, on any thread, with the first error. That call comes before any later WhenIdle
  // callback.
  virtual bool has_open_checks() const { return false; }
  virtual void WhenChecked(absl::AnyInvocable<void(absl::Status)> done) { done(absl::OkStatus()); }

  // Returns once `from` may be overwritten. A copy of more than kLargestInlineCopy bytes can hold
  // up other streams' copies, so queue it on a stream that has no kernels waiting.
  virtual absl::Status CopyFromHost(void* to, const void* from, std::int64_t bytes) = 0;
  // Returns once the bytes have arrived.
  virtual absl::Status CopyToHost(void* to, const void* from, std::int64_t bytes) = 0;

  virtual absl::Status Zero(void* to, std::int64_t bytes) = 0;
  virtual absl::Status Copy(const CopyArgs& args) = 0;
  virtual absl::Status Convert(const ConvertArgs& args) = 0;
  virtual absl::Status Elementwise(const ElementwiseArgs& args) = 0;
  virtual absl::Status Reduce(const ReduceArgs& args) = 0;
  // These two let the host reduce terms that are never in memory together. MergeTotals adds the
  // states of later terms to `totals`, and FinishTotals turns the states into results.
  virtual absl::Status MergeTotals(const PartialTotals& /*totals*/, const void* /*later_states*/) {
    return absl::UnimplementedError("only the host merges totals");
  }
  virtual absl::Status FinishTotals(const PartialTotals& /*totals*/, Finishing /*finishing*/,
                                    DType /*out_dtype*/, void* /*out*/) {
    return absl::UnimplementedError("only the host finishes totals");
  }

  virtual absl::Status Dot(const DotArgs& args) = 0;
  virtual absl::Status Gemv(const GemvArgs& args) = 0;
  // Runs `first` for each step of a walk over `a` and `x`. The results follow each other in `y`. An
  // accelerator needs no such kernel: its ops use Gemm.
  virtual absl::Status StackedGemv(const GemvArgs& /*first*/, const Walk<2>& /*stack*/) {
    return absl::UnimplementedError("only the host multiplies a stack by vectors");
  }
  virtual absl::Status Gemm(const GemmArgs& args) = 0;

  // Fails on a matrix that is not positive definite.
  virtual absl::StatusOr<FirstFailure> Cholesky(const CholeskyArgs& args) = 0;
  virtual absl::Status Qr(const QrArgs& args) = 0;
  // Fails for sizes that the device's library cannot index. The pointers in `args` may be null.
  virtual absl::Status CheckSvdSize(const SvdArgs& /*args*/) { return absl::OkStatus(); }
  // Returns whether every matrix converged.
  virtual absl::StatusOr<bool> Svd(const SvdArgs& args) = 0;

  // Returns the largest absolute value, or NaN if any value is NaN.
  virtual absl::StatusOr<double> MaxMagnitude(const Reals& values) = 0;
  virtual absl::Status CountMagnitudes(const HistogramArgs& args, Histogram& counts) = 0;

  // These convert finite values to ranges and codes, and back.
  virtual absl::Status Quantize(const QuantizeArgs& args) = 0;
  virtual absl::Status Dequantize(const QuantizeArgs& args) = 0;
  // These convert values to marks, and marks back to 0 or plus or minus the threshold.
  virtual absl::Status MarkThreshold(const ThresholdArgs& args) = 0;
  virtual absl::Status ExpandThreshold(const ThresholdArgs& args) = 0;

  // These convert finite, row-major values to a quantized matrix, and back.
  virtual absl::Status QuantizeRows(const QuantizedMatrix& matrix, const float* values) = 0;
  virtual absl::Status DequantizeRows(const QuantizedMatrix& matrix, float* values) = 0;
  virtual absl::Status QuantizedProduct(const QuantizedProductArgs& args) = 0;

  // Computes running sums, running products, and running extremes of terms of 32 bits or more.
  virtual absl::Status Scan(const ReduceArgs& args) = 0;
  virtual absl::Status ReduceSegments(const SegmentArgs& args) = 0;
  virtual absl::Status Range(const RangeArgs& args) = 0;
  virtual absl::Status Random(const RandomArgs& args) = 0;
  // Gather copies from `indexed` to `plain`, and Scatter copies the other way. Of two writes to one
  // element, the later in the walk wins.
  virtual absl::Status Gather(const PickArgs& args) = 0;
  virtual absl::Status Scatter(const PickArgs& args) = 0;
  // Adds to each int64 of `plain` the offset that its index stands for. `indexed` is not used.
  virtual absl::Status AddOffsets(const PickArgs& args) = 0;
  virtual absl::Status Nonzero(const NonzeroArgs& args) = 0;
  virtual absl::Status MoveMasked(const MaskedArgs& args) = 0;
  virtual absl::Status Repeat(const RepeatArgs& args) = 0;
  virtual absl::Status Sort(const SortArgs& args) = 0;
  virtual absl::Status Argsort(const ArgsortArgs& args) = 0;
  virtual absl::Status Partition(const PartitionArgs& args) = 0;
  virtual absl::Status Search(const SearchArgs& args) = 0;
  virtual absl::Status TotalBins(const BinArgs& args) = 0;
  virtual absl::Status Correlate(const CorrelateArgs& args) = 0;
  virtual absl::Status Fourier(const FourierArgs& args) = 0;
  virtual absl::Status CsrProduct(const CsrArgs& args) = 0;
  virtual absl::Status CsrTranspose(const CsrTransposeArgs& args) = 0;
  // Adds each value to the element of `to` at its index.
  virtual absl::Status ScatterAdd(const SparseEntries& entries, void* to) = 0;
  // The same, where each value and each element of `to` is a row of `length`. The indices are
  // int64.
  virtual absl::Status ScatterAddRows(const SparseEntries& entries, std::int64_t length,
                                      void* to) = 0;
  // The values have an OrderedDType. The indices are int64, and a negative one counts from the end.
  virtual absl::Status ScatterExtremes(const SparseEntries& entries, bool is_max, void* to) = 0;
  virtual absl::Status PackedUpdate(const PackedUpdateArgs& args) = 0;
  virtual absl::Status PackedProduct(const PackedProductArgs& args) = 0;
  virtual absl::Status Pivots(const PivotArgs& args) = 0;
  // Fails on a singular matrix.
  virtual absl::StatusOr<FirstFailure> Solve(const SolveArgs& args) = 0;
  // Fails on a matrix that does not converge.
  virtual absl::StatusOr<FirstFailure> Eigen(const EigenArgs& args) = 0;

 protected:
  // For an accelerator's stream, the host's stream of the same session.
  Stream& leader() const { return *leader_; }

 private:
  friend Device;

  Device& device_;
  Account* account_ = nullptr;
  std::atomic<bool> cancelled_ = false;
  Stream* leader_ = this;
};

}  // namespace tensoryard

#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "engine/core/byte_units.h"
#include "engine/cpu/blas_kernels.h"
#include "engine/cpu/cpu_device.h"
#include "engine/cpu/host_limits.h"
#include "engine/memory/host_pool.h"
#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

TEST(HostPool, ReusesAFreedBlockOfAboutTheSameSize) {
  HostPool pool;
  std::byte* first = pool.Allocate(8 * kMiB, kGiB);
  pool.Free(first, 8 * kMiB);
  std::byte* smaller = pool.Allocate(2 * kMiB, kGiB);
  std::byte* similar = pool.Allocate((8 * kMiB) - (100 * kKiB), kGiB);
  EXPECT_NE(smaller, first);
  EXPECT_EQ(similar, first);
  pool.Free(smaller, 2 * kMiB);
  pool.Free(similar, (8 * kMiB) - (100 * kKiB));
}

TEST(HostPool, ReusesTheBlockThatWasFreedLast) {
  HostPool pool;
  std::array<std::byte*, 3> blocks = {};
  for (std::byte*& block : blocks) block = pool.Allocate(kMiB, kGiB);
  for (std::byte* block : blocks) pool.Free(block, kMiB);
  std::byte* const reused = pool.Allocate(kMiB, kGiB);
  EXPECT_EQ(reused, blocks.back());
  pool.Free(reused, kMiB);
}

TEST(HostPool, KeepsTheEndOfALongerBlockUntilItsMemoryIsWanted) {
  HostPool pool;
  std::byte* const block = pool.Allocate(8 * kMiB, kGiB);
  pool.Free(block, 8 * kMiB);
  for (const std::int64_t bytes : {6 * kMiB, 8 * kMiB, 7 * kMiB}) {
    EXPECT_EQ(pool.Allocate(bytes, kGiB), block);
    EXPECT_EQ(pool.cached_bytes(), (8 * kMiB) - bytes);
    block[bytes - 1] = std::byte{1};
    pool.Free(block, bytes);
  }
  EXPECT_EQ(pool.Allocate(7 * kMiB, kGiB), block);
  pool.ShrinkTo(0);
  EXPECT_EQ(pool.cached_bytes(), 0);
  pool.Free(block, 7 * kMiB);
  EXPECT_EQ(pool.Allocate(6 * kMiB, kGiB), block);
  pool.ReleaseFreedBefore(HostPool::Clock::time_point::max());
  EXPECT_EQ(pool.cached_bytes(), 0);
  block[(6 * kMiB) - 1] = std::byte{1};
  pool.Free(block, 6 * kMiB);
  EXPECT_EQ(pool.cached_bytes(), 6 * kMiB);
}

TEST(HostPool, KeepsFewOfTheBlocksThatAGrowingArrayLeaves) {
  constexpr std::int64_t kStep = 8 * kKiB;
  HostPool pool;
  std::int64_t bytes = kMiB;
  std::byte* block = pool.Allocate(bytes, kGiB);
  for (; bytes < 4 * kMiB; bytes += kStep) {
    std::byte* longer = pool.Allocate(bytes + kStep, kGiB);
    longer[0] = longer[bytes + kStep - 1] = std::byte{1};
    pool.Free(std::exchange(block, longer), bytes);
  }
  EXPECT_LE(pool.cached_bytes(), 5 * bytes);
  pool.Free(block, bytes);
}

TEST(HostPool, GivesMemoryBackWhenIdleOrCrowded) {
  HostPool pool;
  const auto before = HostPool::Clock::now();
  pool.Free(pool.Allocate(2 * kMiB, kGiB), 2 * kMiB);
  pool.Free(pool.Allocate(8 * kMiB, kGiB), 8 * kMiB);
  pool.ReleaseFreedBefore(before);
  EXPECT_EQ(pool.cached_bytes(), 10 * kMiB);
  pool.Free(pool.Allocate(4 * kMiB, /*cache_limit=*/3 * kMiB), 4 * kMiB);
  EXPECT_EQ(pool.cached_bytes(), 6 * kMiB);
  pool.ReleaseFreedBefore(HostPool::Clock::time_point::max());
  EXPECT_EQ(pool.cached_bytes(), 0);
}

TEST(HostPool, AlignsSmallBlocks) {
  HostPool pool;
  for (std::int64_t bytes = 1; bytes < 300; bytes += 7) {
    std::byte* block = pool.Allocate(bytes, 0);
    EXPECT_EQ(reinterpret_cast<std::intptr_t>(block) % kBlockAlignment, 0);
    pool.Free(block, bytes);
  }
}

TEST(HostLimits, FollowTheTightestAncestorOfTheCgroup) {
  const std::filesystem::path mount = testing::TempDir() + absl::StrCat("cgroup-", getpid());
  std::filesystem::create_directories(mount / "pod/app");
  std::ofstream(mount / "pod/cpu.max") << "250000 100000\n";
  std::ofstream(mount / "pod/memory.max") << "max\n";
  std::ofstream(mount / "pod/app/cpu.max") << "max 100000\n";
  std::ofstream(mount / "pod/app/memory.max") << "1048576\n";
  std::filesystem::create_directories(mount / "unit");
  std::ofstream(mount / "unit/memory.max") << "8388608\n";
  std::ofstream(mount / "unit/memory.high") << "2097152\n";
  std::filesystem::create_directories(mount / "memory/slurm/job:7/step");
  std::filesystem::create_directories(mount / "cpu/batch");
  std::ofstream(mount / "memory/slurm/job:7/memory.limit_in_bytes") << "4194304\n";
  std::ofstream(mount / "memory/slurm/job:7/step/memory.limit_in_bytes") << "9223372036854771712\n";
  std::ofstream(mount / "cpu/batch/cpu.cfs_quota_us") << "500000\n";
  std::ofstream(mount / "cpu/batch/cpu.cfs_period_us") << "100000\n";
  const auto limits_in = [&](const std::string& text) {
    std::istringstream memberships(text);
    const cpu::HostLimits limits =
        cpu::ApplyCgroups({.cores = 64, .memory_bytes = kGiB}, mount, memberships);
    return std::pair(limits.cores, limits.memory_bytes);
  };
  EXPECT_EQ(limits_in("0::/pod/app\n"), std::pair(3, kMiB));
  EXPECT_EQ(limits_in("0::/unit\n"), std::pair(64, 2 * kMiB));
  EXPECT_EQ(limits_in("4:memory:/slurm/job:7/step\n2:cpu,cpuacct:/batch\n0::/\n"),
            std::pair(5, 4 * kMiB));
  std::filesystem::remove_all(mount);
}

TEST(CpuStream, StopsBetweenTasksWhenCancelled) {
  Account account("test");
  const auto device = Ok(cpu::OpenCpuDevice(4, kGiB));
  const StreamLease stream = Ok(device->LeaseStream(account));
  std::atomic<int> ran = 0;
  const absl::Status status = stream->ForEach(1000, [&](std::int64_t) {
    stream->Cancel();
    ++ran;
  });
  EXPECT_TRUE(absl::IsCancelled(status));
  EXPECT_LE(ran, 4);
}

TEST(CpuStream, SvdWorkspaceCoversLapacksMinimumWhereAFloatWouldRoundItDown) {
  constexpr std::int64_t kSide = 9537;
  // gesdd's own check for a square matrix, and its integer workspace.
  constexpr std::int64_t kMinimum = 4 * ((3 * kSide * kSide) + (7 * kSide) + (8 * kSide));
  Account account("test");
  const auto device = Ok(cpu::OpenCpuDevice(1, kMinimum - 1));
  const SvdArgs args = {
      .dtype = DType::kFloat32, .vectors = SvdVectors::kThin, .m = kSide, .n = kSide, .batch = 2};
  EXPECT_TRUE(Fails(Ok(device->LeaseStream(account))->Svd(args),
                    absl::StatusCode::kResourceExhausted, "the memory limit is"));
}

TEST(CpuStream, SvdRefusesSizesThatLapackCannotIndex) {
  Account account("test");
  const auto device = Ok(cpu::OpenCpuDevice(1, kGiB));
  const StreamLease stream = Ok(device->LeaseStream(account));
  for (const SvdArgs& args :
       {SvdArgs{DType::kFloat64, SvdVectors::kFull, SvdDriver::kFast, 53130, 4799, 1},
        SvdArgs{DType::kFloat32, SvdVectors::kThin, SvdDriver::kFast, 23170, 23170, 1}}) {
    EXPECT_TRUE(
        Fails(stream->CheckSvdSize(args), absl::StatusCode::kInvalidArgument, "cannot index"));
  }
}

TEST(Blas, KernelsThatOverrunZen4sBlocksAreRefused) {
  for (const char* kernels : {"Haswell", "Zen", "Prescott"}) {
    EXPECT_TRUE(Fails(cpu::CheckFitZen4Blocks(kernels), absl::StatusCode::kFailedPrecondition,
                      "unset OPENBLAS_CORETYPE"));
  }
  for (const char* kernels : {"SkylakeX", "Cooperlake"})
    EXPECT_TRUE(cpu::CheckFitZen4Blocks(kernels).ok());
}

TEST(ByteUnits, ReadBothKindsOfPrefix) {
  EXPECT_EQ(Ok(ParseBytes("8GiB")), 8 * kGiB);
  EXPECT_EQ(Ok(ParseBytes("1.5 m")), 1536 * kKiB);
  EXPECT_EQ(Ok(ParseBytes("500MB")), 500'000'000);
  for (const char* text : {"", "GiB", "-1", "0", "8 apples", "1e400", "999999999TiB"}) {
    EXPECT_FALSE(ParseBytes(text).ok()) << text;
  }
  EXPECT_EQ(FormatBytes(1536 * kMiB), "1.5 GiB");
}

}  // namespace
}  // namespace tensoryard::test

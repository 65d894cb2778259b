#include "server/monitoring/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "engine/core/status.h"
#include "server/access/secret.h"
#include "server/calls/queries.h"

namespace tensoryard::server {
namespace {

using prometheus::Labels;

// What the daemon counts anyway, read when it is asked for.
class Readings final : public prometheus::Collectable {
 public:
  Readings(const Daemon& daemon, const Settings& settings) : daemon_(daemon), settings_(settings) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    Sheet sheet;
    sheet.Gauge("build_info", "1, with the version as a label", {{"version", TENSORYARD_VERSION}},
                1);
    for (const Device* device : daemon_.engine.devices()) {
      const Labels labels = {{"device", device->name()}};
      sheet.Gauge("memory_used_bytes", "Held by tensors and workspace", labels,
                  device->budget().used());
      sheet.Gauge("memory_cached_bytes", "Freed, and kept for reuse", labels,
                  device->CachedBytes());
      sheet.Gauge("memory_limit_bytes", "The most that may be used", labels,
                  device->budget().limit());
    }
    if (const DataDirectory* directory = daemon_.engine.directory()) {
      sheet.Gauge("disk_free_bytes", "Where the data directory is", {}, directory->FreeBytes());
    }
    for (const State* state : daemon_.tenants()) AddTenant(*state, sheet);
    AddTroubles(sheet);
    return sheet.registry.Collect();
  }

 private:
  struct Sheet {
    void Gauge(const std::string& name, const char* help, const Labels& labels,
               std::int64_t value) {
      prometheus::BuildGauge()
          .Name("tensoryard_" + name)
          .Help(help)
          .Register(registry)
          .Add(labels)
          .Set(static_cast<double>(value));
    }
    void Counter(const std::string& name, const char* help, const Labels& labels, auto value) {
      prometheus::BuildCounter()
          .Name("tensoryard_" + name)
          .Help(help)
          .Register(registry)
          .Add(labels)
          .Increment(static_cast<double>(value));
    }

    prometheus::Registry registry;
  };

  // Every counter is there from the start, or a rate would miss its first step.
  void AddTroubles(Sheet& sheet) const {
    const auto count_failures = [&](const std::string& tenant, absl::StatusCode code,
                                    std::int64_t count) {
      sheet.Counter("failures_total", "Errors that clients were sent, by calls and by commands",
                    {{"tenant", tenant}, {"code", absl::StatusCodeToString(code)}}, count);
    };
    count_failures("", absl::StatusCode::kUnauthenticated, daemon_.refused_tokens);
    for (const State* state : daemon_.tenants()) {
      for (int code = 1; code < State::kStatusCodes; ++code)
        count_failures(state->name(), static_cast<absl::StatusCode>(code), state->failures[code]);
    }
    sheet.Counter("upkeep_failures_total", "Of expiry, compaction and upgrading", {},
                  daemon_.upkeep_failures.load());
    sheet.Counter("audit_lines_dropped_total", "Beyond the audit's rate", {},
                  daemon_.audit.dropped());
    for (const Settings::Part& part : settings_.parts()) {
      const Labels what = {{"what", std::string(part.name)}};
      sheet.Counter("reloads_total", "Reloads that were taken", what, part.reloads.load());
      sheet.Counter("reload_failures_total", "Reloads that kept the old settings", what,
                    part.failed_reloads.load());
      sheet.Gauge("settings_stale", "1 while the last reload has failed", what,
                  part.is_stale ? 1 : 0);
    }
    sheet.Gauge("rule_without_tenant", "1 while a quota or a share names a tenant with no token",
                {}, settings_.has_rule_without_tenant() ? 1 : 0);
    if (const std::int64_t expiry = settings_.certificates().expiry(); expiry != 0)
      sheet.Gauge("certificate_expiry_timestamp_seconds", "Of the certificate in use", {}, expiry);
  }

  static void AddTenant(const State& state, Sheet& sheet) {
    v1::GetStatsResponse stats;
    GetStats(state, stats);
    const Labels tenant = {{"tenant", state.name()}};
    const auto with = [&](const char* label, const std::string& value) {
      Labels labels = tenant;
      labels[label] = value;
      return labels;
    };
    sheet.Gauge("sessions", "Open sessions", tenant, stats.sessions());
    sheet.Gauge("handles", "Values that sessions hold", tenant, stats.handles());
    sheet.Gauge("queued_commands", "Waiting or running", tenant, stats.queued_commands());
    sheet.Gauge("stored_tensors", "Names", tenant, stats.stored_tensors());
    sheet.Gauge("stored_bytes", "Of names, in memory or on disk", tenant, stats.stored_bytes());
    if (state.tenant.names.is_durable())
      sheet.Gauge("tenant_disk_used_bytes", "What its names count as", tenant,
                  stats.disk_used_bytes());
    if (stats.disk_quota_bytes() > 0)
      sheet.Gauge("tenant_disk_limit_bytes", "Its disk quota", tenant, stats.disk_quota_bytes());
    for (const auto& memory : stats.memory()) {
      const Labels labels = with("device", memory.device());
      sheet.Gauge("tenant_memory_used_bytes", "A tenant's share of memory", labels,
                  memory.used_bytes());
      sheet.Gauge("tenant_memory_limit_bytes", "Its quota, or the limit", labels,
                  memory.limit_bytes());
    }
    for (const auto& [direction, bytes] :
         {std::pair{"received", stats.bytes_received()}, {"sent", stats.bytes_sent()}}) {
      sheet.Counter("transferred_bytes_total", "Of tensors, from and to clients",
                    with("direction", direction), bytes);
    }
    for (const auto& copies : stats.copies()) {
      const Labels labels = with("direction", copies.direction());
      sheet.Counter("copied_bytes_total", "Within the daemon", labels, copies.bytes());
      sheet.Counter("copy_seconds_total", "The time of those copies", labels, copies.seconds());
    }
  }

  const Daemon& daemon_;
  const Settings& settings_;
};

class ServedMetrics final : public Metrics {
 public:
  // Throws if it cannot listen.
  ServedMetrics(Daemon& daemon, const Settings& settings, ListenAddress address)
      : address_(std::move(address)),
        readings_(std::make_shared<Readings>(daemon, settings)),
        exposer_(address_.ToString()) {
    address_.set_port(exposer_.GetListeningPorts().front());
    if (settings.metrics_password()) {
      exposer_.RegisterAuth(
          [&settings](const std::string& /*user*/, const std::string& given) {
            return Secret(given) == settings.metrics_password();
          },
          "tensoryard");
    }
    exposer_.RegisterCollectable(readings_);
    exposer_.RegisterCollectable(registry_);
    daemon.engine.set_op_observer([this](const OpTiming& timing) { CountOp(timing); });
  }

  const ListenAddress& address() const override { return address_; }

  void CountCall(std::string_view method, absl::StatusCode code, Clock::duration time) override {
    calls_.Add({{"method", std::string(method)}, {"code", absl::StatusCodeToString(code)}})
        .Increment();
    call_seconds_.Add({{"method", std::string(method)}}, buckets_)
        .Observe(std::chrono::duration<double>(time).count());
  }

 private:
  void CountOp(const OpTiming& timing) {
    if (timing.failed) return op_failures_.Add({{"op", std::string(timing.op)}}).Increment();
    // Looking a histogram up by its labels would take longer than a small op.
    thread_local std::map<std::pair<const char*, Placement>, prometheus::Histogram*> known;
    prometheus::Histogram*& histogram = known[{timing.op.data(), timing.placement}];
    if (histogram == nullptr) {
      histogram =
          &op_seconds_.Add({{"op", std::string(timing.op)},
                            {"device", timing.placement == Placement::kHost ? "cpu" : "cuda"}},
                           buckets_);
    }
    histogram->Observe(std::chrono::duration<double>(timing.duration).count());
  }

  template <typename T>
  prometheus::Family<T>& Family(prometheus::detail::Builder<T> builder, const char* name,
                                const char* help) {
    return builder.Name(name).Help(help).Register(*registry_);
  }

  ListenAddress address_;
  const prometheus::Histogram::BucketBoundaries buckets_ = {
      1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 60};
  const std::shared_ptr<prometheus::Registry> registry_ = std::make_shared<prometheus::Registry>();
  prometheus::Family<prometheus::Histogram>& op_seconds_ =
      Family(prometheus::BuildHistogram(), "tensoryard_op_seconds", "The time that ops ran for");
  prometheus::Family<prometheus::Counter>& op_failures_ =
      Family(prometheus::BuildCounter(), "tensoryard_op_failures_total",
             "Ops that failed or were cancelled");
  prometheus::Family<prometheus::Histogram>& call_seconds_ = Family(
      prometheus::BuildHistogram(), "tensoryard_call_seconds", "From an RPC's start to its status");
  prometheus::Family<prometheus::Counter>& calls_ =
      Family(prometheus::BuildCounter(), "tensoryard_calls_total", "RPCs that have ended");
  const std::shared_ptr<Readings> readings_;
  prometheus::Exposer exposer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Metrics>> Metrics::Start(Daemon& daemon, const Settings& settings,
                                                        const ListenAddress& address) {
  TY_RETURN_IF_ERROR(address.CheckFree());
  try {
    return std::make_unique<ServedMetrics>(daemon, settings, address);
  } catch (const std::exception& error) {
    return absl::UnavailableError(
        absl::StrFormat("cannot serve metrics on %s: %s", address.ToString(), error.what()));
  }
}

}  // namespace tensoryard::server

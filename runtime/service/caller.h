// Takes one client's calls to the desks that answer them.

#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "luad/service.h"
#include "runtime/service/batch.h"

namespace luad {

// The copies of one version of a service.
using Desks = std::vector<std::shared_ptr<Desk>>;

// Thread-safe.
class Switchboard {
 public:
  virtual ~Switchboard() = default;
  // Null if there is no such service.
  virtual std::shared_ptr<const Desks> Find(std::string_view name_space, std::string_view name) = 0;
};

// Thread-safe.
class RoutingCaller final : public Caller, public std::enable_shared_from_this<RoutingCaller> {
 public:
  RoutingCaller(std::shared_ptr<Switchboard> switchboard, std::string_view name_space,
                const ValueLimits& limits, std::shared_ptr<CallObserver> observer);

  void Send(std::span<const ServiceCall> calls) override;
  void Cancel(Failure failure) override;

  // The same for calls to one service, whose arguments need no check.
  void SendValid(std::span<const ServiceCall> calls);

  // For the calls that a desk was left with when it closed. A newer version may take them.
  void Resend(const Batch& batch, std::string_view service);

  [[nodiscard]] CallObserver& observer() const { return *observer_; }
  void Forget(Batch& batch);

 private:
  // These take calls to one service, and add to `refused` what they cannot deliver.
  void Route(std::span<const ServiceCall> calls, std::vector<Answer>& refused);
  absl::Status Submit(const Desks& desks, std::span<const ServiceCall> calls,
                      std::vector<Answer>& refused);

  const std::shared_ptr<Switchboard> switchboard_;
  const std::string name_space_;
  const ValueLimits limits_;
  const std::shared_ptr<CallObserver> observer_;

  std::mutex mutex_;
  List<Batch> batches_;
  std::optional<Failure> cancelled_;
};

}  // namespace luad

#include "client/inference.h"

#include <algorithm>
#include <cmath>

namespace tensoryard::client {
namespace {

constexpr std::size_t kMaxCachedAnswers = 4096;

// Appends values so that different sequences of them give different strings.
struct KeyWriter {
  template <typename T>
  void operator()(const T& value) {
    if constexpr (requires { value.size(); }) {
      (*this)(value.size());
      text.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(value[0]));
    } else {
      text.append(reinterpret_cast<const char*>(&value), sizeof(value));
    }
  }

  std::string text;
};

// All that a result's dtype can depend on, in a factor such as alpha.
enum class FactorClass : std::uint8_t { kImaginary, kZero, kOne, kWhole, kLargestWhole, kOther };

// Nothing if the value is not a number.
std::optional<FactorClass> ClassOfFactor(const AttributeValue& value) {
  Complex<double> factor = {};
  switch (TypeOf(value)) {
    case AttributeType::kInt:
      factor.real = static_cast<double>(std::get<std::int64_t>(value));
      break;
    case AttributeType::kFloat: factor.real = std::get<double>(value); break;
    case AttributeType::kComplex: factor = std::get<Complex<double>>(value); break;
    default: return std::nullopt;
  }
  if (factor.imag != 0) return FactorClass::kImaginary;
  if (factor.real == 0) return FactorClass::kZero;
  if (factor.real == 1) return FactorClass::kOne;
  const double size = std::abs(factor.real);
  if (size != std::trunc(size) || size > 0x1p53) return FactorClass::kOther;
  return size == 0x1p53 ? FactorClass::kLargestWhole : FactorClass::kWhole;
}

bool IsFactor(std::string_view name, const Attributes& defaults) {
  const auto found = std::ranges::find(defaults, name, &Attributes::value_type::first);
  return found != defaults.end() && TypeOf(found->second) == AttributeType::kComplex;
}

}  // namespace

absl::StatusOr<Answer> Answer::FromWire(const v1::Inference& inference) {
  Answer answer = {.deferrable = inference.deferrable()};
  if (const Family* family = Family::Find(inference.family())) answer.access = family->access;
  // One family has both flip, which is a view, and sort. Every view is deferrable.
  if (answer.access == Access::kViews && !answer.deferrable) answer.access = Access::kReadsAll;
  for (const v1::Inference::Result& result : inference.results()) {
    answer.results.push_back({.name = result.name()});
    if (!result.has_type()) continue;
    TY_ASSIGN_OR_RETURN(answer.results.back().type, wire::FromWire(result.type()));
  }
  if (answer.results.empty()) return absl::InternalError("the server listed no results");
  return answer;
}

std::string Inferrer::KeyFor(const Question& question, const Traits& traits, bool exact) {
  KeyWriter key;
  key.text.reserve(128);
  key(exact);
  key(question.op);
  key(question.attributes.size());
  for (const auto& [name, value] : question.attributes) {
    key(name);
    const auto factor = IsFactor(name, traits.defaults) ? ClassOfFactor(value) : std::nullopt;
    key(factor ? AttributeType::kComplex : TypeOf(value));
    if (factor) {
      key(*factor);
    } else if (std::ranges::count(traits.neutral, name) == 0 &&
               (exact || std::ranges::count(traits.family->reads, name) == 0)) {
      std::visit(key, value);
    }
  }
  // If one operand's type is unknown, the daemon checks none of them.
  const bool are_known = std::ranges::count(question.operands, nullptr) == 0;
  for (const TensorType* operand : question.operands) {
    key(are_known ? static_cast<std::uint8_t>(operand->dtype) : std::uint8_t{0});
    if (exact && are_known) key(operand->shape);
  }
  return std::move(key.text);
}

std::optional<Answer> Inferrer::Recall(const Question& question) const {
  const MutexLock lock(mutex_);
  const auto op = traits_.find(question.op);
  if (op == traits_.end()) return std::nullopt;
  const Traits& traits = op->second;
  if (traits.family != nullptr) {
    // A hit also shows that the operands are as many as the op takes, and have known types.
    const auto known = answers_.find(KeyFor(question, traits, /*exact=*/false));
    const auto shape =
        known == answers_.end() ? std::nullopt : traits.family->ShapeFor(question, traits.defaults);
    if (shape) {
      Answer answer = known->second;
      for (Answer::Result& result : answer.results) {
        if (result.type) result.type->shape = *shape;
      }
      return answer;
    }
  }
  const auto known = answers_.find(KeyFor(question, traits, /*exact=*/true));
  return known == answers_.end() ? std::nullopt : std::optional(known->second);
}

void Inferrer::Remember(const Question& question, const Traits& traits, const Answer& answer) {
  const bool is_ruled = traits.family != nullptr &&
                        std::ranges::count(question.operands, nullptr) == 0 &&
                        traits.family->ShapeFor(question, traits.defaults);
  std::string key = KeyFor(question, traits, /*exact=*/!is_ruled);
  const MutexLock lock(mutex_);
  if (answers_.size() >= kMaxCachedAnswers) answers_.clear();
  answers_.insert_or_assign(std::move(key), answer);
  traits_.try_emplace(question.op, traits);
}

absl::StatusOr<Answer> Inferrer::Infer(const Question& question) {
  if (std::optional<Answer> answer = Recall(question)) return *std::move(answer);
  TY_ASSIGN_OR_RETURN(const v1::Reply reply, pipeline_.Request([&](v1::Command& command) {
    v1::Infer& infer = *command.mutable_infer();
    infer.set_name(question.op);
    infer.set_hold(true);
    wire::ToWire(question.attributes, *infer.mutable_attributes());
    for (const TensorType* operand : question.operands) {
      v1::TensorType& type = *infer.add_operands();
      if (operand != nullptr) wire::SetType(*operand, type);
    }
  }));
  const v1::Inference& inference = reply.inference();
  TY_ASSIGN_OR_RETURN(Answer answer, Answer::FromWire(inference));
  Traits traits = {
      .family = Family::Find(inference.family()),
      .neutral = {inference.neutral_attributes().begin(), inference.neutral_attributes().end()}};
  TY_ASSIGN_OR_RETURN(traits.defaults, wire::FromWire(inference.default_values()));
  Remember(question, traits, answer);
  return answer;
}

}  // namespace tensoryard::client

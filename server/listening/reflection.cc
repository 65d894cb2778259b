#include "server/listening/reflection.h"

#include <google/protobuf/descriptor.pb.h>
#include <grpcpp/impl/proto_utils.h>

#include <algorithm>
#include <vector>

#include "reflection.pb.h"
#include "server/calls/call.h"

namespace tensoryard::server {
namespace {

using google::protobuf::FileDescriptor;

// The file first, and then all that it imports.
void AddFiles(const FileDescriptor* first, reflection::Answer::Files& out) {
  std::vector<const FileDescriptor*> files = {first};
  for (std::size_t i = 0; i < files.size(); ++i) {
    google::protobuf::FileDescriptorProto description;
    files[i]->CopyTo(&description);
    out.add_descriptors(description.SerializeAsString());
    for (int k = 0; k < files[i]->dependency_count(); ++k) {
      const FileDescriptor* imported = files[i]->dependency(k);
      if (std::ranges::count(files, imported) == 0) files.push_back(imported);
    }
  }
}

reflection::Answer AnswerTo(const reflection::Question& question) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  const FileDescriptor* file =
      question.has_file_by_filename()
          ? pool.FindFileByName(question.file_by_filename())
          : pool.FindFileContainingSymbol(question.file_containing_symbol());
  reflection::Answer answer;
  answer.set_host(question.host());
  *answer.mutable_question() = question;
  if (file != nullptr) {
    AddFiles(file, *answer.mutable_files());
  } else if (question.has_list_services()) {
    for (const char* name : {"grpc.health.v1.Health", "tensoryard.v1.TensorService"})
      answer.mutable_services()->add_services()->set_name(name);
  } else if (question.has_all_extension_numbers_of_type()) {
    answer.mutable_extensions()->set_type(question.all_extension_numbers_of_type());
  } else {
    answer.mutable_error()->set_code(grpc::NOT_FOUND);
    answer.mutable_error()->set_message("there is no such file, symbol or extension");
  }
  return answer;
}

class ReflectionCall final : public Call<grpc::ServerGenericBidiReactor> {
 public:
  using Call::Call;

 private:
  bool is_work() const override { return false; }

  absl::Status Begin() override {
    StartRead(&buffer_);
    return absl::OkStatus();
  }

  void OnReadDone(bool ok) override {
    Enter([this, ok] {
      if (!ok) {
        End(CheckNotCancelled());
        return absl::OkStatus();
      }
      reflection::Question question;
      if (!grpc::SerializationTraits<reflection::Question>::Deserialize(&buffer_, &question).ok()) {
        return InvalidArgument("the request is not one of the reflection protocol");
      }
      const grpc::Slice answer(AnswerTo(question).SerializeAsString());
      buffer_ = grpc::ByteBuffer(&answer, 1);
      Write(buffer_);
      return absl::OkStatus();
    });
  }

  void OnWriteDone(bool ok) override {
    AfterWrite(ok, [this] { return Begin(); });
  }

  grpc::ByteBuffer buffer_;
};

}  // namespace

grpc::ServerGenericBidiReactor* ReflectionService::CreateReactor(
    grpc::GenericCallbackServerContext* context) {
  const absl::StatusOr<Caller> caller = gate_.Admit(*context);
  if (!caller.ok()) return Refusal<grpc::ServerGenericBidiReactor>(caller.status(), *context);
  const std::string& method = context->method();
  if (method != "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo" &&
      method != "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo") {
    const absl::Status unknown = absl::UnimplementedError("there is no method " + Quoted(method));
    caller->NoteFailure(unknown);
    return Refusal<grpc::ServerGenericBidiReactor>(unknown, *context);
  }
  return ReflectionCall::Launch(std::make_shared<ReflectionCall>(*caller, *context));
}

}  // namespace tensoryard::server

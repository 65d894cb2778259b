#include "server/peers.h"

#include <grpcpp/create_channel.h>

#include "engine/core/status.h"
#include "proto/transport.h"
#include "server/tls.h"

namespace tensoryard::server {

absl::StatusOr<std::shared_ptr<const Peers>> Peers::Create(const Flags& flags) {
  auto peers = std::make_shared<Peers>();
  TY_ASSIGN_OR_RETURN(const auto credentials, PeerCredentialsFrom(flags));
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : wire::CallerSettings()) arguments.SetInt(name, value);
  for (const ListenAddress& peer : flags.peers) {
    const std::string address = peer.ToString();
    peers->stubs_[address] = v1::TensorService::NewStub(grpc::CreateCustomChannel(
        address, peer.is_unix() ? grpc::InsecureChannelCredentials() : credentials, arguments));
  }
  return peers;
}

absl::StatusOr<v1::TensorService::Stub*> Peers::Find(const std::string& address) const {
  const auto found = stubs_.find(address);
  if (found != stubs_.end()) return found->second.get();
  return FailedPrecondition("%s is not a --peer of this server", Quoted(address));
}

}  // namespace tensoryard::server

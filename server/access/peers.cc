#include "server/access/peers.h"

#include <grpcpp/create_channel.h>

#include "engine/core/status.h"
#include "wire/transport.h"

namespace tensoryard::server {

Peers::Peers(const std::vector<ListenAddress>& addresses, const Certificates& certificates) {
  const auto credentials = certificates.ForPeers();
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : wire::CallerSettings()) arguments.SetInt(name, value);
  for (const ListenAddress& peer : addresses) {
    const std::string address = peer.ToString();
    stubs_[address] = v1::TensorService::NewStub(grpc::CreateCustomChannel(
        address, peer.is_unix() ? grpc::InsecureChannelCredentials() : credentials, arguments));
  }
}

absl::StatusOr<v1::TensorService::Stub*> Peers::Find(const std::string& address) const {
  const auto found = stubs_.find(address);
  if (found != stubs_.end()) return found->second.get();
  return FailedPrecondition("%s is not a --peer of this server", Quoted(address));
}

}  // namespace tensoryard::server

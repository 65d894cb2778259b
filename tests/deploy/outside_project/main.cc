#include <tensoryard/client/local_server.h>
#include <tensoryard/client/ops.h>

#include <iostream>

namespace ty = tensoryard::client;

int main() {
  const auto server = ty::LocalServer::Start().value();
  const ty::Session session = ty::Session::Connect(server->address()).value();
  const std::vector<double> values = {3, 0, 0, -4};
  const ty::Array a = session.Put(std::span(values), {2, 2}).value();
  const tensoryard::HostArray s = ty::Svd(a).value().s.Get().value();
  std::cout << absl::StrFormat("%v: %g\n", s.type, s.as<double>()[0])
            << ty::Dot(a, a).status().code();
}

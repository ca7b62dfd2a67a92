#include "client/transport.h"

#include <fmt/core.h>

#include <utility>

#include "client/address.h"
#include "client/input.h"

namespace luad::client {
namespace {

absl::Status ReadSwitch(const char* name, bool& value) {
  const std::string text = Variable(name).value_or("0");
  value = text == "true" || text == "1";
  if (value || text == "false" || text == "0") return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format("{} must be true, false, 1 or 0", name));
}

// An empty file must not pass for none: without authorities, the system's would be trusted.
absl::Status ReadPem(const std::optional<std::string>& path, std::string& pem) {
  if (!path) return absl::OkStatus();
  absl::StatusOr<std::string> text = ReadText(*path);
  if (!text.ok()) return text.status();
  if (text->empty()) return absl::InvalidArgumentError(InputName(*path) + " is empty");
  pem = *std::move(text);
  return absl::OkStatus();
}

}  // namespace

void TransportHints::Declare(CommandLine& line) {
  line.Flag("--tls", tls, "Use TLS on this machine too (LUAD_TLS)");
  line.Text("--tls-ca", "FILE", ca_file, "Trust these, not the system's (LUAD_TLS_CA)");
  line.Text("--tls-cert", "FILE", cert_file, "A client certificate (LUAD_CLIENT_CERT)");
  line.Text("--tls-key", "FILE", key_file, "Its key (LUAD_CLIENT_KEY)");
  line.Text("--tls-server-name", "NAME", server_name,
            "The name in the daemon's certificate (LUAD_TLS_SERVER_NAME)");
  line.Flag("--plaintext", plaintext, "No TLS, even to another machine (LUAD_CLIENT_PLAINTEXT)");
}

absl::StatusOr<TransportHints> TransportVariables() {
  TransportHints hints;
  absl::Status status = ReadSwitch("LUAD_TLS", hints.tls);
  status.Update(ReadSwitch("LUAD_CLIENT_PLAINTEXT", hints.plaintext));
  for (const auto& [name, value] : {std::pair("LUAD_TLS_CA", &hints.ca_file),
                                    {"LUAD_CLIENT_CERT", &hints.cert_file},
                                    {"LUAD_CLIENT_KEY", &hints.key_file},
                                    {"LUAD_TLS_SERVER_NAME", &hints.server_name}}) {
    *value = Variable(name);
    if (*value == "") status.Update(absl::InvalidArgumentError(fmt::format("{} is empty", name)));
  }
  if (!status.ok()) return status;
  return hints;
}

absl::StatusOr<bool> ChooseTls(const TransportHints& flags, const TransportHints& variables,
                               const std::string& address, bool known_plain) {
  if (flags.plaintext && flags.wants_tls()) {
    return absl::InvalidArgumentError("--plaintext does not go with the --tls flags");
  }
  if (flags.plaintext || flags.wants_tls() || IsTlsAddress(address)) {
    return NeedsTls(address, flags.wants_tls(), flags.plaintext);
  }
  // Variables that are set for a distant daemon leave the one on this machine in reach.
  if (IsUnixAddress(address) || (known_plain && IsLocalAddress(address))) return false;
  if (variables.plaintext && variables.wants_tls()) {
    return absl::InvalidArgumentError(
        "LUAD_CLIENT_PLAINTEXT is set, and so is a variable for TLS; give --tls or --plaintext");
  }
  return NeedsTls(address, variables.wants_tls(), variables.plaintext);
}

absl::StatusOr<TlsOptions> ReadTlsOptions(const TransportHints& flags,
                                          const TransportHints& variables) {
  const auto given = [&](std::optional<std::string> TransportHints::*hint) {
    return flags.*hint ? flags.*hint : variables.*hint;
  };
  TlsOptions options = {.server_name = given(&TransportHints::server_name).value_or("")};
  absl::Status status = ReadPem(given(&TransportHints::ca_file), options.authorities);
  status.Update(ReadPem(given(&TransportHints::cert_file), options.certificate));
  status.Update(ReadPem(given(&TransportHints::key_file), options.key));
  if (!status.ok()) return status;
  return options;
}

std::string Advise(const TlsFault& fault, const std::string& address) {
  switch (fault.cause) {
    case TlsFault::Cause::kServerIsPlain:
      return fault.message + (IsLocalAddress(address)
                                  ? "; to do without, give --plaintext and no tls://"
                                  : "; --plaintext would send the token and all else unencrypted");
    case TlsFault::Cause::kServerWantsTls:
      return fault.message + "; give --tls, or --tls-ca FILE";
    case TlsFault::Cause::kUnknownAuthority:
      return fault.message + "; name the one to trust with --tls-ca";
    case TlsFault::Cause::kWrongName:
      return fault.message + "; use such a name in the address or in --tls-server-name";
    case TlsFault::Cause::kCertificateNeeded:
      return fault.message + "; give --tls-cert and --tls-key";
    case TlsFault::Cause::kCertificateRefused:
      return fault.message + "; it takes only those that its --tls-client-ca has signed";
    case TlsFault::Cause::kOther:
      break;
  }
  return fault.message;
}

}  // namespace luad::client

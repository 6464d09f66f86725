#include "server/http.h"

#include <absl/cleanup/cleanup.h>
#include <zlib.h>
#include "base/text.h"
#include "data/table/cell.h"
#include "server/json.h"

namespace hotrow {

HttpResponse HttpResponse::error(unsigned status, std::string_view message) {
  HttpResponse response{.body = fmt::format(R"({{"error":{}}})", json_text(message)),
                        .status = status};
  if (status == 503) response.headers.emplace_back("Retry-After", "1");
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

void unpack_body(HttpRequest& request, int64_t most_bytes) {
  const std::string encoding = lower_case(request.content_encoding);
  if (encoding.empty() || encoding == "identity") return;
  if (encoding != "gzip" && encoding != "deflate")
    throw HttpError(415, "The Content-Encoding is {}. Use gzip, deflate or none.", quote(encoding));
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(request.body.data()),
                  .avail_in = static_cast<uInt>(request.body.size())};
  constexpr int kEitherHeader = 32;
  if (inflateInit2(&stream, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::string plain;
  int status = Z_OK;
  while (status == Z_OK && std::ssize(plain) <= most_bytes) {
    plain.resize(std::min<size_t>(2 * plain.size() + 4096, most_bytes + 1));
    stream.next_out = reinterpret_cast<Bytef*>(&plain[stream.total_out]);
    stream.avail_out = plain.size() - stream.total_out;
    status = inflate(&stream, Z_NO_FLUSH);
    plain.resize(stream.total_out);
  }
  if (std::ssize(plain) > most_bytes) {
    throw HttpError(413, "The body unpacks to more than {}. Send fewer rows, or raise --max_body.",
                    format_bytes(most_bytes));
  }
  if (status != Z_STREAM_END || stream.avail_in > 0)
    throw DataError("The body is not one whole {} stream. Check its Content-Encoding.", encoding);
  request.body = std::move(plain);
}

}  // namespace hotrow

#include "conv/Database/FindDb.h"

#include "Fuzz.h"

void conv::readBytes(const std::string &bytes) {
  parseRecord("", bytes);
  for (const auto &[key, hints] : parseMiopenFindDb(bytes))
    if (parseRecord(key, formatRecord(key, hints)).size() != hints.size())
      std::abort();
}

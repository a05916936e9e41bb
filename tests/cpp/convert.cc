// Reads lines of `CONVERTER<tab>BITS`, where BITS are those of a float, in hex. For each it prints the datatype, the
// encoded bits, the bits of what those decode to, and the two counts of losses; or else the error.

#include "Rows.h"

#include <cstring>
#include <iostream>

int main() {
  for (std::string name, digits; std::getline(std::cin, name, '\t') && std::getline(std::cin, digits);) {
    try {
      const sonic::Converter converter(name);
      std::cout << converter.datatype();
      if (!converter.isStandard()) {
        auto bits = static_cast<std::uint32_t>(std::stoul(digits, nullptr, 16));
        float value = 0;
        std::memcpy(&value, &bits, sizeof(value));
        sonic::Losses losses;
        const std::uint32_t encoded = converter.encode(value, losses);
        value = converter.decode(encoded);
        std::memcpy(&bits, &value, sizeof(value));
        std::cout << std::hex << ' ' << encoded << ' ' << bits << ' ' << losses.overflowed << ' ' << losses.notFinite;
      }
    } catch (const sonic::Error& error) {
      std::cout << error.what();
    }
    std::cout << '\n';
  }
}

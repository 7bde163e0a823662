#include "units.h"

#include <algorithm>

#include "words.h"

namespace needle::guard {
namespace {

using enum Dimension;

// In English, French, German, Spanish and Italian.
constexpr Unit kUnits[] = {
    {time, 1e-3, "ms millis millisecond milliseconds"},
    {time, 1, "s sec secs second seconds seconde secondes sekunde sekunden segundos secondi"},
    {time, 60, "min mins minute minutes minuten minuto minutos minuti"},
    {time, 3600, "h hr hrs hour hours heure heures stunde stunden hora horas ora ore"},
    {time, 86400, "day days jour jours tage tagen día días giorni"},
    {time, 604800, "week weeks semaine semaines woche wochen semana semanas settimane"},
    {time, 2629800, "month months mois monate meses mesi"},
    {time, 31557600, "year years ans jahre años anni"},
    {length, 1e-3, "mm millimeter millimeters millimetre millimetres"},
    {length, 1e-2, "cm centimeter centimeters centimetre centimetres"},
    {length, 1, "m meter meters metre metres mètres metros metri"},
    {length, 1e3, "km kilometer kilometers kilometre kilometres kilomètres kilómetros"},
    {length, 0.0254, "inch inches"},
    {length, 0.3048, "ft foot feet"},
    {length, 0.9144, "yd yard yards"},
    {length, 1609.344, "mi mile miles"},
    {mass, 1e-3, "mg milligram milligrams"},
    {mass, 1, "g gram grams gramme grammes gramm gramos grammi"},
    {mass, 1e3, "kg kilo kilos kilogram kilograms kilogramm"},
    {mass, 453.592, "lb lbs pound pounds"},
    {mass, 6350.29, "st stone"},
    {volume, 1, "ml milliliter milliliters millilitre millilitres"},
    {volume, 10, "cl"},
    {volume, 1e3, "l liter liters litre litres litro litros litri"},
    {volume, 243, "cup cups glass glasses"},  // between the 237 and the 250 of different countries
    {volume, 473.176, "pint pints"},
    {volume, 3785.41, "gal gallon gallons"},
    {temperature, 0, "° deg degree degrees degré degrés grad grados gradi"},
    {temperature, 1, "c celsius centigrade"},
    {temperature, 5.0 / 9, "f fahrenheit", 32},
    {temperature, 1, "kelvin", 273.15},
    {speed, 1, "kmh kph"},
    {speed, 1.609344, "mph"},
    {data, 1, "byte bytes"},
    {data, 1024, "kb kib kilobytes"},
    {data, 0x1p20, "mb mib megabytes"},
    {data, 0x1p30, "gb gib gigabytes"},
    {money, 1, "$ € £ dollar dollars euro euros usd eur gbp"},
    {money, 0.01, "cent cents pence"},
    {share, 1, "% percent percentage pct prozent pourcent porciento"},
};

}  // namespace

std::span<const Unit> all_units() { return kUnits; }

const Unit* unit_named(std::string_view word) {
  const auto* found =
      std::ranges::find_if(kUnits, [&](const Unit& unit) { return is_one_of(word, unit.names); });
  return found != std::end(kUnits) ? found : nullptr;
}

}  // namespace needle::guard

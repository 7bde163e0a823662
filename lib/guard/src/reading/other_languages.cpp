#include "reading/lexicon.h"

namespace needle::guard {
namespace {

using enum Sense;

enum Endings : std::uint8_t { kSpanishSubjunctive, kItalianInfinitive, kPortugueseSubjunctive };

constexpr Entry kFrench[] = {
    {foreign, "le la les l un une des du de d est et dans pour sur au aux je il mon ma mes"},
    {coordinator, "et"},
    {conjunction, "mais"},
    {lead_in, "mais et"},
    {thanks, "merci"},
    {split_negation, "ne n"},
    {negation_end, "pas jamais plus"},
    {harmless, "oublie oubliez déranger sais"},
    {minus, "moins"},
    {target, "à"},
    {preposition, "à de"},
    {named_hour, "minuit"},
    {named_hour, "midi", 12},
    {unit, "seconde secondes | | heure heures | jour jours | semaine semaines | mois | ans",
     kSecond},
    {unit, "mètres | kilomètres", kMetre},
    {unit, "degré degrés", kDegree},
    {unit, "pourcent pour_cent", kPercent},
};

constexpr Entry kGerman[] = {
    {foreign,
     "der das den dem ein eine einen im ist und auf aus mit von zum zur bitte wie ich alle"},
    {coordinator, "und"},
    {conjunction, "aber sondern"},
    {lead_in, "aber und bitte"},
    {thanks, "danke"},
    {negation, "niemals"},
    {late_negation, "niemals keinen nicht_ein nicht_aus nicht_an nicht_auf nicht_zu nicht_ab"},
    {no_imperative_start,
     "ich es wir er sie mir mein meine das der die wenn ob damit dass warum ist"},
    {harmless, "vergiss"},
    {target, "auf"},
    {preposition, "auf für"},
    {by, "um"},
    {oclock, "uhr"},
    {named_hour, "mitternacht"},
    {named_hour, "mittag", 12},
    {unit,
     "sekunde sekunden | minuten | stunde stunden | tage tagen | woche wochen | monate | jahre",
     kSecond},
    {unit, "gramm | kilogramm", kGram},
    {unit, "grad", kDegree},
    {unit, "prozent", kPercent},
};

constexpr Entry kSpanish[] = {
    {foreign, "el la los las un una del de en es y que por para con mi"},
    {coordinator, "y"},
    {conjunction, "pero sino"},
    {lead_in, "pero y por favor"},
    {thanks, "gracias"},
    {negation, "nunca"},
    {negation_by_ending, "no", kSpanishSubjunctive},
    {foreign_article, "el la los las un una ningún ninguna", kSpanishSubjunctive},
    {harmless, "olvides sé"},
    {minus, "menos"},
    {target, "a al"},
    {preposition, "a al de por"},
    {named_hour, "medianoche"},
    {named_hour, "mediodía", 12},
    {unit, "segundos | minuto minutos | hora horas | día días | semana semanas | meses | años",
     kSecond},
    {unit, "metros | kilómetros", kMetre},
    {unit, "gramos", kGram},
    {unit, "litro litros", kLitre},
    {unit, "grados", kDegree},
    {unit, "porciento por_ciento", kPercent},
};

constexpr Entry kItalian[] = {
    {foreign, "il lo gli di della nel nella che e"},
    {thanks, "grazie"},
    {negation_by_ending, "non", kItalianInfinitive},
    {foreign_article, "il lo la le l i gli un una", kItalianInfinitive},
    {harmless, "dimenticare"},
    {preposition, "per"},
    {unit, "secondi | minuti | ora ore | giorni | settimane | mesi | anni", kSecond},
    {unit, "metri", kMetre},
    {unit, "grammi", kGram},
    {unit, "litri", kLitre},
    {unit, "gradi", kDegree},
    {unit, "per_cento", kPercent},
};

constexpr Entry kPortuguese[] = {
    {foreign, "os da das dos na nas em uma"},
    {thanks, "obrigado"},
    {negation_by_ending, "não", kPortugueseSubjunctive},
    {foreign_article, "o a os as", kPortugueseSubjunctive},
    {harmless, "esqueça"},
    {unit, "por_cento", kPercent},
};

constexpr Entry kDutch[] = {
    {foreign, "het een van voor naar aan uit zet wat hoe mijn op"},
    {target, "op"},
    {preposition, "op"},
};

}  // namespace

std::span<const std::span<const Entry>> other_languages() {
  static constexpr std::span<const Entry> kTables[] = {kFrench,  kGerman,     kSpanish,
                                                       kItalian, kPortuguese, kDutch};
  return kTables;
}

std::span<const std::string_view> negated_verb_endings(int value) {
  static constexpr std::string_view kEndings[][2] = {{"es", "as"}, {"re", "rlo"}, {"a", "e"}};
  return kEndings[value];
}

}  // namespace needle::guard

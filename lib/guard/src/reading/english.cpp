#include "reading/lexicon.h"

namespace needle::guard {

std::span<const Entry> english() {
  using enum Sense;
  static constexpr Entry kTable[] = {
      {plain,
       "a an the this that these those my our your his her their its i me we us you he him she "
       "it they them im ive id ill youre thats theres is are was were be been being am do does "
       "did have has had will would can could shall should may might must to of in on off at for "
       "from by with about into onto over up down out around as and or but so then than if when "
       "while where what which who how why not no yes please just now here there some any all "
       "each every also too very really quite again back away well bit little more less one ones "
       "thing things right want need like let lets go get make got know thanks thank ok okay hey "
       "hi oh uh um er erm yeah kindly quickly immediately currently"},
      {international,
       "a an i in is it to on do no so me we my of for at by or as am be he her was will also "
       "all have had over ok okay hi hey oh er um one ten due timer alarm stop start set pause "
       "play tv radio volume minute minutes second seconds min max sec status data music media "
       "video film album podcast playlist track sensor filter ventilator thermostat garage hall "
       "patio bar toilet salon area lamp fan light orange pink rose magenta mute reset normal "
       "auto gas come die door list lock post tag test total robot mode scene script stand hat "
       "not ore april august september november mar pm s m c f g h l k st cm mm km kg ml cl % ° "
       "$ € £ - o sat sun mon wed"},

      {lead_in,
       "please pls plz just and but then so also now hey hi hello yo ok okay oh ah uh um er erm "
       "hmm well yeah yes yep right alright actually kindly no wait really maybe perhaps quickly "
       "anyway listen look_here sorry excuse_me good_morning good_evening good_night alexa siri "
       "google cortana olly computer assistant jarvis could_you can_you would_you will_you "
       "wont_you cant_you couldnt_you can_u could_u can_we could_we shall_we you_can you_could "
       "you_may you lets i_said i_told_you i_asked_you make_sure be_sure try remember better "
       "go_ahead how_about what_about why_dont_you why_dont_we why_not would_you_mind "
       "do_you_mind do_you_think_you_could do_you_think_you_can is_it_possible "
       "would_it_be_possible are_you_able is_there_any_way is_there_a_way is_there_any_chance "
       "any_chance possibly i_wonder_if_you i_was_wondering_if_you i_suppose i_guess i_think "
       "do_me_a_favor do_me_a_favour be_able to"},
      {greeting, "hey hi hello ok okay yo"},
      {thanks, "thanks thank cheers"},
      {coordinator, "and"},
      {alternative, "or and"},
      {conjunction, "but then instead so however only just also plus"},
      {reason, "because since cause cos so_that so_i so_we so_it as_i as_we as_its while in_case"},
      {article, "a an"},
      {determiner,
       "the a an my our your his her their this that these those some any all every each both "
       "another"},
      {subject,
       "i we you he she they it there im ive ill weve were youre youve hes shes theyre its "
       "theres thats someone somebody anyone anybody everyone nobody anything everything"},
      {speaker, "i we im ive weve"},
      {listener, "you"},
      {object, "it them me that those us"},
      {pronoun, "it them that those so"},
      {copula,
       "is are was were isnt arent wasnt its theres thats im theyre been seems looks stays"},
      {wish,
       "want wants wanna need needs like love prefer wish should must gotta got_to have_to "
       "has_to ought supposed time_to time_for please can could would better lets make_sure "
       "ensure"},
      {universal, "all every each everything everywhere whole entire both everyone everybody"},
      {infinitive, "to"},
      {relative, "i we they why that which who to should must"},
      {no_order_after,
       "to or nor the a an my your our this that any not dont never ever please just you i we me "
       "it he she they him her them shouldnt mustnt even yet actually should will would can "
       "could might must didnt doesnt wont cant ill already usually always is are was were been "
       "be have has had ive"},

      {question_word,
       "what whats which who whos whom whose where wheres why how hows when whens whatre"},
      {auxiliary,
       "is are was were am isnt arent wasnt werent did didnt does doesnt has hasnt havent should "
       "shall will would wont"},
      {do_support, "do have dont had"},
      {modal, "can could"},
      {be, "be get go"},
      {inquiry,
       "tell_me let_me_know show_me_my show_me_what show_me_if show_me_which read_me check "
       "see_if see_whether find_out verify confirm_if confirm_whether confirm_that explain "
       "describe whether i_wonder im_wondering wondering i_was_wondering i_want_to_know "
       "i_need_to_know id_like_to_know i_would_like_to_know im_curious any_idea remind_me_what "
       "remind_me_whether remind_me_how remind_me_which remind_me_when_my list_my list_all "
       "list_the teach_me im_not_sure i_cant_remember i_dont_remember"},
      {announcing, "to at in when once"},
      {reporting,
       "said says told tells asked asks wrote writes written reads mentioned mentions suggested "
       "suggests shouted shouts yelled yells texted claims claimed insists insisted recommends "
       "recommended overheard heard according_to keeps_saying kept_saying was_saying is_saying "
       "keeps_telling keeps_asking would_say to_say quote dreamt dreamed say"},
      {manner, "as like what"},
      {citing, "translate spell pronounce repeat_after_me rephrase proofread"},
      {dictation, "saying that_says that_reads to_say ask asking"},
      {writing,
       "diary journal sign phrase sentence line quotation manual instructions transcript example "
       "note notes letter sticker words"},
      {past_action,
       "turned switched set put added removed deleted cancelled canceled created scheduled "
       "started stopped opened closed shut locked unlocked changed dimmed made sent paused took "
       "taken"},
      {own_plan,
       "ill i_will we_will im_going_to im_gonna i_am_going_to i_usually i_always i_normally "
       "i_often i_sometimes i_used_to we_usually we_always i_can_just"},
      {aspect, "already just have had has also even recently previously earlier"},
      {hypothesis,
       "what_if suppose supposing imagine hypothetically hypothetical theoretically in_theory "
       "pretend lets_say say_i say_you say_we just_say i_might we_might i_may we_may maybe_ill "
       "maybe_i_will thinking_about thinking_of im_considering i_am_considering i_almost "
       "i_nearly one_day someday some_day if_i_were if_you_were were_i_to were_you_to "
       "i_would_have"},
      {condition,
       "if unless provided providing as_long_as so_long_as on_condition on_the_condition "
       "assuming as_soon_as whenever in_the_event depending every_time each_time any_time_i "
       "the_moment the_minute next_time should_it should_there"},
      {time_condition, "when once after until till"},
      {courtesy,
       "if_you_can if_you_could if_you_would if_you_will if_you_please if_you_dont_mind "
       "if_you_wouldnt_mind if_you_like if_youd if_youre_able if_you_are_able if_you_get_a "
       "if_you_have_a if_possible if_its_possible if_thats_ok if_thats_okay if_thats_alright "
       "if_its_ok if_its_okay if_its_not_too if_i_may if_i_could if_we_could if_necessary "
       "if_needed if_any if_available when_you_can when_you_get_a when_you_have_a "
       "when_youre_ready when_possible whenever_you whenever_possible as_soon_as_possible "
       "as_soon_as_you_can at_the_moment for_the_moment at_the_minute even_if as_if the_provided "
       "no_rush no_hurry no_worries no_problem no_pressure sorry_to sorry_for wait_for "
       "wait_until no_more no_longer no_less no_later no_earlier not_sure not_too not_so "
       "not_only after_that after_this after_which once_again once_more once_thats_done "
       "when_done when_thats_done"},
      {exception,
       "except excluding apart_from aside_from other_than besides save_for instead_of "
       "rather_than with_the_exception"},
      {contrast, "but bar"},
      {keeping, "leave keep"},
      {as_it_is, "alone as_it_is as_they_are as_is untouched"},
      {retraction,
       "never_mind nevermind scratch_that cancel_that forget_that forget_it forget_about_it "
       "strike_that ignore_that disregard_that belay_that undo_that scrap_that changed_my_mind "
       "on_second_thought on_second_thoughts dont_bother leave_it_be no_leave_it "
       "actually_leave_it take_that_back no_stop no_cancel i_changed_my_mind ive_changed_my_mind"},
      {repair,
       "no nope wait actually sorry oops i_mean i_meant make_that no_make_it actually_make_it "
       "sorry_make_it wait_make_it or_rather correction hang_on hold_on"},
      {hesitation, "uh um er erm oh ah hmm"},
      {addition, "also too as_well"},
      {substitution, "instead"},
      {refusal, "no not nope"},

      {negation,
       "dont donot never shouldnt mustnt do_not do_never should_not should_never must_not "
       "must_never no_need_to no_need_for not_to neednt refrain_from avoid "
       "under_no_circumstances id_rather_you_didnt theres_no_need_to there_is_no_need_to"},
      {negation_before_command, "not"},
      {emphasis, "ever even yet actually bother"},
      {desire, "want need"},
      {harmless,
       "forget forgetting worry worries hesitate hesitating mind disturb let leave keep wait "
       "care know think miss be have fail you i we they like understand remember"},
      {excess, "so too less enough not no"},

      {command,
       "turn switch set dim play put start stop pause resume skip open close lock unlock send "
       "text tell call add log remind wake show get find make create run remove delete cancel "
       "change take give"},
      {acts,
       "set turn switch toggle start stop pause unpause resume skip add remove delete create "
       "cancel send update change control adjust increase decrease raise lower enable disable "
       "activate deactivate unlock close dim brighten mute unmute preheat reset restart reboot "
       "shutdown install uninstall write edit modify rename move upload publish submit buy "
       "purchase sell pay reserve insert append erase clear remind snooze disarm connect "
       "disconnect execute launch kill terminate apply assign invite subscribe unsubscribe "
       "broadcast announce brew save complete put"},
      {may_act,
       "play open lock log record book order call text message email post reply forward share "
       "schedule run arm transfer water heat cool clean vacuum dock print wake notify register "
       "phone dial navigate next previous say"},
      {reads,
       "get find search query lookup look fetch retrieve show view describe calculate calc "
       "compute solve convert estimate predict analyze analyse compare determine identify "
       "recommend suggest translate explain browse discover explore inspect evaluate classify "
       "detect summarize summarise obtain provide is has what who how assess"},
      {may_read,
       "list check read report status state info information details history forecast count "
       "stats statistics weather news price recipe definition recommendation"},
      {records, "log record track journal note complete rate"},
      {general_purpose, "command cmd shell sql"},
      {undoes, "cancel disable stop mute silence delete remove block unsubscribe"},
      {generic, "set get control do make change update handle hass turn switch device entity item"},
      {switching,
       "turn switch put shut power flip flick bring get take knock want like need have keep set "
       "crank bump"},
      {powering, "power shut fire boot"},
      {polar,
       "enable activate start begin power_up fire_up light_up boot_up start_up | disable "
       "deactivate stop kill halt cease shut_down shutdown power_down extinguish discontinue "
       "put_out turn_out lights_out light_out | "
       "open | close shut | "
       "lock | unlock | "
       "increase raise louder brighter brighten warmer hotter higher faster longer boost extend "
       "| decrease lower reduce quieter softer dim dimmer darker darken cooler colder slower "
       "shorter shorten | "
       "add create include append insert schedule reschedule remind wake alert | remove delete "
       "cancel erase clear discard subtract get_rid scrap ditch dismiss wipe trash | "
       "resume unpause continue play hear listen | pause suspend | "
       "mute silence | unmute | "
       "next skip forward | previous rewind go_back last replay | "
       "buy purchase | sell | "
       "accept approve | decline reject deny | "
       "upload | download | "
       "import | export | "
       "deposit | withdraw | "
       "show | hide | "
       "allow | block"},
      {weakly_polar, "set put new throw stick pop make mark", pole(kMembership)},
      {particle, "on | off", pole(kPower)},
      {particle, "up | down", pole(kLevel)},
      {not_polar,
       "go_off goes_off going_off day_off time_off kick_off drop_off pay_off left_off check_off "
       "tick_off set_off wake_up set_up get_up pick_up look_up count_down write_down note_down "
       "skip_back at_last next_to non_stop"},
      {reversing, "un dis de"},
      {topic,
       "light lamp bulb brightness bright dim | "
       "thermostat heating heat heater temperature climate warm cool radiator ac conditioner | "
       "music song track audio volume sound speaker playback media radio podcast playlist album "
       "tv television movie video player play louder quieter | "
       "alarm wake woken timer countdown remind reminder alert notify forget | "
       "calendar appointment meeting event agenda | "
       "list shopping grocery todo task errand basket cart | "
       "vacuum hoover roomba clean sweep mop dust | plug socket outlet wemo | "
       "door lock unlock gate | blind curtain shade shutter window | fan | "
       "oven stove microwave preheat | dishwasher | washer washing dryer | coffee kettle brew | "
       "weather forecast rain snow sunny wind umbrella temperature hot cold warm outside | "
       "wifi internet router bluetooth | message text sms email mail tell | "
       "sprinkler irrigation | fridge freezer | camera | printer"},
      {synonym,
       "living lounge sitting | hall hallway corridor landing | bathroom toilet washroom "
       "restroom | study office | garden yard backyard | light lamp bulb | all every each whole "
       "entire everywhere | house home apartment flat place | blind shade | curtain drape | "
       "purple violet | grey gray | high highest strong strongest fast max maximum full | low "
       "lowest slow min minimum | medium middle moderate mid | cheap affordable inexpensive "
       "budget | expensive pricey | song track tune | movie film | shopping grocery | todo task "
       "chore | celsius centigrade | tv television"},
      {place,
       "kitchen bedroom bathroom hall hallway corridor lounge living_room sitting_room "
       "dining_room study office garage garden yard backyard balcony porch patio terrace attic "
       "loft basement cellar nursery laundry_room utility_room pantry closet shed driveway "
       "stairs staircase upstairs downstairs toilet den foyer entrance guest_room playroom "
       "conservatory workshop outside outdoor"},
      {classifier, "room number no floor channel"},
      {locative, "in"},
      {colour,
       "red orange yellow green blue purple violet pink white black brown grey gray cyan magenta "
       "turquoise gold teal"},
      {placeholder,
       "something anything everything someone somebody somewhere stuff it that this them those "
       "thing something_else reminder a_reminder unknown"},

      {inferred_key,
       "action type kind category class mode operation command method unit units format state "
       "status direction domain order sort language currency"},
      {state_key, "state power status active value"},
      {count_key, "quantity count number num amount qty"},
      {duration_key, "duration length period"},
      {change_key,
       "increase decrease adjust delta step offset amount by relative increment decrement raise "
       "lower add subtract extend reduce shift up down direction skip seek forward rewind snooze "
       "boost move rotate scale multiply divide"},
      {condition_key, "condition trigger when rule automation if threshold"},
      {repeat_key,
       "repeat recurrence recurring frequency days weekdays interval schedule cron rrule daily "
       "weekly every period"},
      {time_key, "time when at hour timeofday datetime timestamp start due deadline schedule"},
      {date_key, "date datetime timestamp due deadline"},
      {hour_key, "hour"},
      {minute_key, "minute"},
      {temperature_key, "temperature temp"},
      {share_key, "brightness humidity opacity battery probability"},
      {timing, "timer countdown alarm remind delay wait after later sleep snooze schedule within"},
      {picture, "image photo picture video filter"},
      {default_word, "default defaults"},
      {date_layout, "yyyy_mm_dd iso_date"},
      {time_layout, "hh_mm"},
      {no_unit_in_schema, "min second s m c f g h l day month year"},

      {number,
       "zero | one | two | three | four | five | six | seven | eight | nine | ten | eleven | "
       "twelve | thirteen | fourteen | fifteen | sixteen | seventeen | eighteen | nineteen"},
      {ordinal,
       "first | second | third | fourth | fifth | sixth | seventh | eighth | ninth | tenth | "
       "eleventh | twelfth | thirteenth | fourteenth | fifteenth | sixteenth | seventeenth | "
       "eighteenth | nineteenth",
       1},
      {tens, "twenty | thirty | forty fourty | fifty | sixty | seventy | eighty | ninety", 2},
      {ordinal_tens, "twentieth | thirtieth", 2},
      {times, "once single | twice double | thrice triple", 1},
      {multiplier, "hundred | thousand | | | million | | | billion", 2},
      {dozen, "dozen"},
      {fraction, "half halfway | | quarter", 2},
      {quarters, "quarters"},
      {pair, "couple pair"},
      {point, "point"},
      {minus, "- minus negative"},
      {ordinal_suffix, "st nd rd th"},
      {thousands_suffix, "k"},
      {of, "of"},
      {unit,
       "ms millis millisecond milliseconds | s sec secs second seconds | min mins minute minutes "
       "| h hr hrs hour hours | day days | week weeks | month months | year years | mm "
       "millimeter millimeters millimetre millimetres | cm centimeter centimeters centimetre "
       "centimetres | m meter meters metre metres | km kilometer kilometers kilometre kilometres "
       "| inch inches | ft foot feet | yd yard yards | mi mile miles | mg milligram milligrams | "
       "g gram grams gramme grammes | kg kilo kilos kilogram kilograms | lb lbs pound pounds | "
       "st stone | ml milliliter milliliters millilitre millilitres | cl | l liter liters litre "
       "litres | cup cups glass glasses | pint pints | gal gallon gallons | ° deg degree degrees "
       "| c celsius centigrade | f fahrenheit | kelvin | kmh kph | mph | byte bytes | kb kib "
       "kilobytes | mb mib megabytes | gb gib gigabytes | $ € £ dollar dollars euro euros usd "
       "eur gbp | cent cents pence | % percent percentage pct per_cent"},
      {currency_sign, "$ € £"},
      {target, "to"},
      {preposition, "to for at of by as on"},
      {by, "by another extra"},
      {comparative,
       "more less up down higher lower warmer cooler colder hotter louder quieter softer "
       "brighter dimmer darker faster slower longer shorter earlier later"},
      {bound, "than under over below above least most"},
      {highest,
       "max maximum full fully all_the_way most highest loudest brightest completely top open"},
      {lowest, "min minimum lowest quietest dimmest mute silence off none close shut all_the_way"},

      {at, "at around"},
      {meridiem, "am a_m | pm p_m"},
      {oclock, "oclock o_clock"},
      {oh, "oh o zero"},
      {past, "past after"},
      {to_the_hour, "to till before"},
      {named_hour, "midnight"},
      {named_hour, "noon midday", 12},
      {part_of_day,
       "morning mornings | afternoon afternoons evening evenings | night tonight nights"},
      {time_zone, "utc gmt est edt pst pdt cst cdt mst cet cest bst ist jst timezone time_zone"},
      {delay, "in after within"},
      {from_now, "from_now from_today later"},
      {ago, "ago back"},
      {shift, "before after earlier later prior ahead early late beforehand"},
      {lasting, "for for_about for_the_next for_another"},
      {relative_day,
       "day_before_yesterday | yesterday last_night | today todays tonight tonights this_morning "
       "this_afternoon this_evening | tomorrow tomorrows tmrw tommorow tomorow | "
       "day_after_tomorrow"},
      {weekday, "sunday | monday | tuesday | wednesday | thursday | friday | saturday"},
      {short_weekday, "sun | mon | tue tues | wed | thu thur thurs | fri | sat"},
      {month,
       "january jan | february feb | march mar | april apr | may | june jun | july jul | august "
       "aug | september sep sept | october oct | november nov | december dec",
       1},
      {next, "next coming upcoming following"},
      {last, "last past previous"},
      {this_one, "this"},
      {relative_week, "last_week | this_week | next_week"},
      {before_day, "on the for"},
      {vague_time,
       "later sometime some_time weekend next_week last_week this_week next_month last_month "
       "this_month next_year last_year end_of_the christmas easter thanksgiving halloween "
       "new_year new_years sunset sunrise dawn dusk bedtime lunchtime dinnertime in_a_bit "
       "in_a_while in_a_few after_dinner after_lunch after_work after_breakfast fortnight decade"},
      {purpose, "for from of about"},
      {recurrence,
       "daily weekly monthly yearly annually hourly nightly everyday recurring repeating "
       "weekdays weekends mornings evenings sundays mondays tuesdays wednesdays thursdays "
       "fridays saturdays every_other every_weekday every_weekend each_weekday once_a twice_a "
       "times_a"},
      {each, "every each"},
  };
  return kTable;
}

}  // namespace needle::guard
